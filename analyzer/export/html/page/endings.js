// How a job that did not finish ended, and who was waiting for whom.
import { card, element, note } from './dom.js';
import { countText, ranksText } from './format.js';
import { linkedText } from './links.js';

const mostAtFirst = 12;

/** @param {Blockage} blockage @returns {string} What follows "waits". */
function awaitedText({ where, operation, waits_for: peers, missing, tag }) {
    const others = missing > peers.length ? ` and ${countText(missing - peers.length, 'other')}` : '';
    const whom = peers.length > 0 ? ranksText(peers, Infinity) + others : 'any rank';
    if (operation === 'collective') {
        return peers.length > 0 ? `in ${where} for ${whom} to join` : `in ${where}, for ranks that are not known`;
    }
    return `in ${where} for ${whom} to ${operation === 'send' ? 'receive' : 'send'} a message` +
        (tag === undefined ? '' : ` with tag ${tag}`);
}

/** @param {Blockage[]} blockages @returns {string[]} Ranks that wait for the same thing share a sentence. */
function sentences(blockages) {
    /** @type {Map<string, Set<number>>} */
    const groups = new Map();
    for (const blockage of blockages) {
        const text = awaitedText(blockage);
        groups.set(text, (groups.get(text) ?? new Set()).add(blockage.rank));
    }
    return [...groups].map(([text, ranks]) =>
        `R${ranksText([...ranks].sort((a, b) => a - b)).slice(1)} wait${ranks.size === 1 ? 's' : ''} ${text}.`);
}

/** @param {Run} run @param {string} title @param {string[]} lines */
function list(run, title, lines) {
    const items = (/** @type {string[]} */ some) =>
        element('ul', {}, some.map((line) => element('li', {}, linkedText(run, line))));
    const more = lines.slice(mostAtFirst);
    return lines.length > 0 && element('div', {}, note(title), items(lines.slice(0, mostAtFirst)),
        more.length > 0 &&
            element('details', {}, element('summary', {}, `${countText(more.length)} more`), items(more)));
}

/** @param {Run} run */
export function endingsCard(run) {
    const { endings, deadlock, blocked, findings } = run.report;
    const inCycle = new Set(deadlock.map((blockage) => JSON.stringify(blockage)));
    const others = blocked.filter((blockage) => !blockage.under_way && !inCycle.has(JSON.stringify(blockage)));
    // A collective holds up the most ranks, so it must not be among those that are folded away.
    others.sort((a, b) => Number(b.operation === 'collective') - Number(a.operation === 'collective'));
    const start = Math.max(0, deadlock.findIndex(({ operation }) => operation === 'collective'));
    const cycle = [...deadlock.slice(start), ...deadlock.slice(0, start)];
    const isDeadlock = deadlock.length > 0 || findings[0]?.kind === 'deadlock';
    return endings.length > 0 && card('endings', isDeadlock ? 'Deadlock' : 'How the ranks ended',
        list(run, `A cycle of ${countText(deadlock.length, 'rank')}, in which each waits for the next:`,
            sentences(cycle)),
        list(run, deadlock.length > 0 ? 'Also waiting:' : 'Waiting:', sentences(others)),
        list(run, 'Last seen:', endings.map(({ ranks, how, inside_call: inside, where }) =>
            `${ranksText(ranks)}: ${how}${where && ` ${inside ? 'in' : 'after'} ${where}`}`)));
}
