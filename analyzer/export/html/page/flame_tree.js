// The trees of functions behind the flame graph: for all ranks, for one against the others, and for two runs.
// ../flames.hpp gives their format.
import { Reader } from './lanes.js';
import { part } from './run.js';

/** In the order in which they are stored. */
const storedMeasures = ['on_path', 'time', 'waiting'];

/** @param {Run} run @param {string} measure @returns {Float64Array} Seconds in each node's own code, on all ranks. */
function ownOfAll(run, measure) {
    const column = 5 + storedMeasures.indexOf(measure);
    return Float64Array.from(run.flames, (row) => Number(row[column]) / 1e9);
}

/** @param {Run} run @param {string} measure @param {number} rank */
function ownOfRank(run, measure, rank) {
    const own = new Float64Array(run.flames.length);
    const reader = new Reader(part(`flames-${run.number}`));
    for (let each = 0; each <= rank; ++each) {
        for (let left = reader.whole(), node = 0; left > 0; --left) {
            node += reader.whole();
            for (const stored of storedMeasures) {
                const amount = reader.whole();
                if (each === rank && stored === measure) own[node] = amount / 1e9;
            }
        }
    }
    return own;
}

/** @param {Flame | null} parent @param {string} name @param {string} kind @param {number} id @returns {Flame} */
function newFlame(parent, name, kind, id) {
    return { id, parent, name, kind, children: [], source: null, own: 0, value: 0, ownBase: 0, base: 0 };
}

/** Joins trees by the names of their functions. */
class FlameBuilder {
    constructor() {
        this.flames = [newFlame(null, 'All', 'state', 0)];
        /** @type {Map<string, Flame>} */
        this.known = new Map();
    }

    /** @param {Run} run @param {Float64Array} own @param {'own' | 'ownBase'} side */
    add(run, own, side) {
        /** @type {Flame[]} */
        const joined = [];
        run.flames.forEach(([caller, name, kind, file, line], at) => {
            const key = `${joined[caller]?.id} ${name}`;
            let flame = at === 0 ? this.flames[0] : this.known.get(key);
            if (!flame) {
                flame = newFlame(joined[caller], name, kind, this.flames.length);
                this.known.set(key, flame);
                this.flames.push(flame);
            }
            if (file !== null && !flame.source) flame.source = { run, file, line };
            flame[side] += own[at];
            joined.push(flame);
        });
        return this;
    }

    /** @returns {Flame[]} By their ids, so the root is the first. Those without time are nobody's children. */
    finish() {
        for (const flame of [...this.flames].reverse()) {
            flame.value += flame.own;
            flame.base += flame.ownBase;
            if (!flame.parent || flame.value + flame.base <= 0) continue;
            flame.parent.value += flame.value;
            flame.parent.base += flame.base;
            flame.parent.children.push(flame);
        }
        return this.flames;
    }
}

/** @param {Run} run @param {string} measure */
export function flamesOfRun(run, measure) {
    return new FlameBuilder().add(run, ownOfAll(run, measure), 'own').finish();
}

/**
 * The base is the mean of the other ranks.
 * @param {Run} run
 * @param {string} measure
 * @param {number} rank
 */
export function flamesOfRank(run, measure, rank) {
    const own = ownOfRank(run, measure, rank);
    const all = ownOfAll(run, measure);
    // The ranks may have fewer nodes than the sums.
    for (let at = all.length - 1; at >= run.flames_by_rank; --at) {
        all[run.flames[at][0]] += all[at];
        all[at] = 0;
    }
    const others = all.map((sum, at) => (sum - own[at] < 1e-10 ? 0 : (sum - own[at]) / (run.report.ranks - 1)));
    return new FlameBuilder().add(run, own, 'own').add(run, others, 'ownBase').finish();
}

/**
 * Sums over the ranks become means, since the runs may differ in size.
 * @param {Run} run
 * @param {Run} base
 * @param {string} measure
 */
export function flamesOfRuns(run, base, measure) {
    const perRank = (/** @type {Run} */ one) =>
        ownOfAll(one, measure).map((sum) => (measure === 'on_path' ? sum : sum / one.report.ranks));
    return new FlameBuilder().add(run, perRank(run), 'own').add(base, perRank(base), 'ownBase').finish();
}

/** @param {Flame} flame @param {(flame: Flame) => boolean} matches @returns {Flame[]} The outermost that match. */
export function outermost(flame, matches) {
    return flame.children.flatMap((child) => (matches(child) ? [child] : outermost(child, matches)));
}

/**
 * The next level of a tree turned upside down.
 * @param {[Flame, Flame][]} members A caller, and the function whose own time leads to it.
 * @param {string} above The id of the level above.
 * @returns {Caller[]}
 */
export function groupCallers(members, above) {
    /** @type {Map<string, Caller>} */
    const groups = new Map();
    for (const [flame, running] of members) {
        if (!flame.parent) continue;
        const group = groups.get(flame.name) ?? { id: `${above};${flame.name}`, flame, value: 0, base: 0, callers: [] };
        groups.set(flame.name, group);
        group.value += running.own;
        group.base += running.ownBase;
        group.callers.push([flame.parent, running]);
    }
    return [...groups.values()];
}
