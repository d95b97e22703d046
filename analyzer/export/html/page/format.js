// Numbers as people read them, in the style of the text report.

/** @param {number} value @returns {string} Three digits. */
function digits(value) {
    const size = Math.abs(value);
    return value.toFixed(size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2);
}

/** @param {number} seconds @returns {[number, string]} The unit that suits it: its length and its name. */
export function timeUnit(seconds) {
    const size = Math.abs(seconds);
    if (size >= 0.9995) return [1, 's'];
    if (size >= 0.9995e-3) return [1e-3, 'ms'];
    return size >= 0.9995e-6 ? [1e-6, 'µs'] : [1e-9, 'ns'];
}

/** @param {number} seconds */
export function timeText(seconds) {
    if (seconds === 0) return '0';
    const [length, name] = timeUnit(seconds);
    return `${digits(seconds / length)} ${name}`;
}

/** @param {number} seconds */
export function changeText(seconds) {
    return seconds === 0 ? '0' : (seconds > 0 ? '+' : '−') + timeText(Math.abs(seconds));
}

/**
 * An instant in seconds, with the decimals needed to tell apart those that differ by `step`.
 * @param {number} seconds
 * @param {number} step
 */
export function instantText(seconds, step) {
    return seconds.toFixed(clamp(Math.ceil(-Math.log10(step) - 1e-6), 0, 9));
}

/** @param {number} part @param {number} whole */
export function percentText(part, whole = 1) {
    const percent = whole > 0 ? (100 * part) / whole : 0;
    if (percent > 0 && percent < 0.05) return '<0.1%';
    return `${percent.toFixed(percent > 0 && percent < 0.95 ? 1 : 0)}%`;
}

/** @param {number} count @param {string} [noun] */
export function countText(count, noun) {
    const text = count.toLocaleString('en-US');
    return noun ? `${text} ${noun}${count === 1 ? '' : 's'}` : text;
}

/** @param {number} value @param {number} base @param {string[]} units */
function scaledText(value, base, units) {
    let unit = 0;
    for (; Math.abs(value) >= base && unit < units.length - 1; ++unit) value /= base;
    return `${unit === 0 && Number.isInteger(value) ? value : digits(value)} ${units[unit]}`.trim();
}

/** @param {number} bytes */
export function sizeText(bytes) {
    return scaledText(bytes, 1024, ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB']);
}

/** @param {number} value */
export function amountText(value) {
    if (value !== 0 && Math.abs(value) < 0.1) return value.toPrecision(3);
    return scaledText(value, 1000, ['', 'k', 'M', 'G', 'T', 'P']);
}

/**
 * "rank 3" or "ranks 0-2, 7", cut short if long.
 * @param {number[]} ranks Ascending.
 * @param {number} mostRanges
 */
export function ranksText(ranks, mostRanges = 6) {
    const runs = [];
    let at = 0;
    for (; at < ranks.length && runs.length < mostRanges; ++at) {
        const first = ranks[at];
        while (ranks[at + 1] === ranks[at] + 1) ++at;
        runs.push(first === ranks[at] ? `${first}` : `${first}-${ranks[at]}`);
    }
    const rest = at < ranks.length ? ` and ${ranks.length - at} more` : '';
    return `${ranks.length === 1 ? 'rank' : 'ranks'} ${runs.join(', ')}${rest}`;
}

/**
 * "Load imbalance" for the JSON key "load_imbalance".
 * @param {string} key
 */
export function titleText(key) {
    const words = key.replace(/_/g, ' ').replace(/\b(os|io|mpi|tcp|rma)\b/g, (word) => word.toUpperCase());
    return words.charAt(0).toUpperCase() + words.slice(1);
}

/** @param {string} path */
export function baseName(path) {
    return path.slice(path.lastIndexOf('/') + 1);
}

/** @param {number} value @param {number} low @param {number} high */
export function clamp(value, low, high) {
    return Math.max(low, Math.min(high, value));
}

/**
 * Round values from `low` to `high`, about `count` of them.
 * @param {number} low
 * @param {number} high
 * @param {number} count
 */
export function ticks(low, high, count) {
    const rough = (high - low) / Math.max(1, count);
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
    const values = [];
    const first = Math.ceil(low / step);
    for (let at = 0; at <= count && (first + at) * step <= high; ++at) values.push((first + at) * step);
    return { step, values };
}
