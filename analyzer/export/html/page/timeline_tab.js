// The timeline with its controls, the chosen finding and the statistics.
import { button, choice, div, element, fill, note } from './dom.js';
import { remember } from './fragment.js';
import { logCard } from './logs.js';
import { statistics } from './statistics.js';
import { findingCard } from './summary.js';
import { Timeline } from './timeline.js';
import { viewAsFragment, viewFromFragment } from './view.js';

export const timelineHelp = 'Wheel or + −: zoom. Drag or arrows: pan. Shift and wheel, or [ ]: more or fewer ranks. ' +
    'Shift and drag, or M: select. Z: zoom to the selection. 0: the whole run.';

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
            (id) => timeline.change({ ...timeline.view, counter: Number(id) })),
        note(timelineHelp));
}

/** @param {HTMLElement} parent @param {Run} run */
export function showTimeline(parent, run) {
    const timeline = new Timeline(run, viewFromFragment(run), () => Math.max(300, innerHeight - 340));
    const figures = div('rows', logCard(run, timeline.view), statistics(run, timeline.view));
    let pending = 0;
    timeline.listen((view) => {
        remember(viewAsFragment(view));
        clearTimeout(pending);
        pending = setTimeout(() => fill(figures, logCard(run, view), statistics(run, view)), 80);
    });
    const { finding } = timeline.view;
    fill(parent,
        finding in run.report.findings && findingCard(run, finding, true),
        div('card', controls(timeline), timeline.node),
        figures);
    timeline.draw();
    timeline.canvas.focus({ preventScroll: true });
}
