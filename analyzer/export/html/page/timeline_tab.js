// The timeline with its controls, the chosen finding, the selection's panel and the statistics.
import { button, choice, div, element, fill, note } from './dom.js';
import { eventsCard } from './event_list.js';
import { remember } from './fragment.js';
import { logCard } from './logs.js';
import { panel } from './panel.js';
import { statistics } from './statistics.js';
import { findingCard } from './summary.js';
import { Timeline } from './timeline.js';
import { viewAsFragment, viewFromFragment } from './view.js';

export const timelineHelp = 'Wheel or + −: zoom. Drag or arrows: pan. Shift and wheel, or [\u00a0]: ' +
    'more or fewer ranks. Shift and drag, or M: select an interval. Z: zoom to it. 0: the whole run.';

/** @param {Timeline} timeline @param {'messages' | 'path'} key @param {string} label */
function toggle(timeline, key, label) {
    /** @type {HTMLInputElement} */
    const box = element('input', {
        type: 'checkbox',
        name: key,
        checked: timeline.view[key],
        onchange: () => timeline.change({ ...timeline.view, [key]: box.checked }),
    });
    return element('label', {}, box, label);
}

/** @param {Timeline} timeline */
function controls(timeline) {
    const { counters } = timeline.run;
    /** @type {[string, string][]} */
    const options = counters.map(({ id, name }) => [String(id), name]);
    return div('controls',
        button('Zoom in', () => timeline.press('+')),
        button('Zoom out', () => timeline.press('-')),
        button('Whole run', () => timeline.press('0')),
        toggle(timeline, 'path', 'Critical path'),
        toggle(timeline, 'messages', 'Messages'),
        counters.length > 0 && choice('Counter', [['-1', 'none'], ...options], String(timeline.view.counter),
            (id) => timeline.change({ ...timeline.view, counter: Number(id) }), 'counter'),
        note(timelineHelp));
}

/** @param {HTMLElement} parent @param {Run} run */
export function showTimeline(parent, run) {
    const timeline = new Timeline(run, viewFromFragment(run), () => Math.max(300, innerHeight - 380));
    const details = div('panel-content');
    const figures = div('rows');
    const fillFigures = () => fill(figures, eventsCard(timeline), statistics(run, timeline.view),
        logCard(run, timeline.view, (at) => timeline.reveal({ kind: 'log', lane: 0, at })));
    let pending = 0;
    let { pick } = timeline.view;
    timeline.listen((view, gesture) => {
        remember(viewAsFragment(view), gesture);
        if (view.pick !== pick) fill(details, panel(timeline));
        pick = view.pick;
        clearTimeout(pending);
        if (gesture === '') fillFigures();
        else pending = setTimeout(fillFigures, 80);
    });
    timeline.picks = true;
    const { finding } = timeline.view;
    fill(details, panel(timeline));
    fillFigures();
    fill(parent,
        finding in run.report.findings && findingCard(run, finding, true),
        div('beside-panel', div('card', controls(timeline), timeline.node),
            element('aside', { className: 'card panel', ariaLive: 'polite' }, details)),
        figures);
    timeline.draw();
    timeline.takeKeysOfPage();
}
