// The parts of which pages are made.
import { h } from './dom.js';
import { capital, percent } from './format.js';
import { icon } from './icons.js';

/** @typedef {import('./dom.js').Child} Child */
/** @typedef {import('./health.js').Verdict} Verdict */

/** @param {string} name */
export const pathOf = name => `#/relation/${encodeURIComponent(name)}`;

/** @param {{name: string, kind: string}} relation */
export const link = ({ name, kind }) => h('a.row.name', { href: pathOf(name), title: name }, icon(kind), h('span.clip', name));

/** @param {string} title @param {{note?: Child, tools?: Child}} header @param {Child[]} body */
export const card = (title, { note, tools }, ...body) => h('section.card', { 'aria-label': title },
  h('header.row', h('h2', title), h('span.muted.clip', note), h('span.row.push', tools)), body);

/** @param {string} title @param {string} tone @param {Child} figure @param {Child[]} below */
export const tile = (title, tone, figure, ...below) => h('section.card.tile', { class: tone, 'aria-label': title },
  h('h3.row', tone && icon(tone), title), h('div.figure.clip', figure), below);

/** @param {Verdict} verdict */
export const mark = ({ tone, word, why }) => h('span.mark', { class: tone, title: why }, icon(tone), word);

/** @param {string} tone @param {string} text */
export const badge = (tone, text) => h('span.badge', { class: tone }, text);

/** @param {number} share from 0 to 1 @param {string} [label] @param {string} [tone] */
export const bar = (share, label = percent(share), tone) =>
  h('div.row', h('div.bar', { class: tone }, h('span', { style: `width: ${share * 100}%` })), h('span.number', label));

/** @param {Child} text */
export const nothing = text => h('p.nothing', text);

/** @param {string} tone @param {import('./api.js').Message} message @param {Child} [more] */
export const callout = (tone, { message, detail, hint, sqlstate }, more) => h('div.callout', { class: tone, role: tone === 'bad' ? 'alert' : undefined },
  h('div.row', h('strong', capital(message)), tone === 'bad' && h('code.muted.push', sqlstate)), more, detail && h('p', detail), hint && h('p.muted', hint));

/**
 * @template Row
 * @typedef {[title: string, cell: (row: Row) => Child, kind?: 'number' | 'wide']} Field
 */

/** The wide fields share the room that the others leave. @template Row @param {Row[]} rows @param {Field<Row>[]} fields */
export function table(rows, fields) {
  const wide = fields.filter(([, , kind]) => kind === 'wide').length;
  return h('div.scroll', h('table', { style: `--share: ${wide > 1 ? 100 / wide : 40}%` },
    h('thead', h('tr', fields.map(([title, , kind]) => h('th', { class: kind }, title)))),
    h('tbody', rows.map(row => h('tr', fields.map(([, cell, kind]) => h('td', { class: kind }, cell(row))))))));
}

/** Shows users' data, cut to the width of its cell. @param {string | null} text */
export const datum = text => text === null ? h('i.muted', 'NULL') : h('code', { title: text }, text);
