// Checkpoints, the backup, recoveries and backfills.
import { select } from '../api.js';
import { chart } from '../chart.js';
import { h } from '../dom.js';
import { bytes, capital, dash, duration, exact, some, time } from '../format.js';
import { badge, card, nothing, table, tile } from '../widgets.js';
import { backfills } from './backfills.js';

/** @typedef {{epoch: number, name: string | null, finished_at: number, duration_ms: number | null, new_bytes: number | null,
 *             total_bytes: number, uploaded: boolean, age: number}} Checkpoint */
/** @typedef {{kind: string, started_at: number, duration_ms: number, replayed_epochs: number, replay_mismatches: number, workers: number}} Recovery */
/** @typedef {{location: string, state: string, uploaded_epoch: number | null, error: string | null}} Backup */

const listed = 8;

/** @type {import('../visit.js').Page} */
export function durability(visit) {
  /** @type {{checkpoints: Checkpoint[], recoveries: Recovery[], backup?: Backup} | undefined} */
  let known;
  visit.every(2, async signal => {
    const [checkpoints, recoveries, [backup]] = await select(signal,
      'SELECT *, extract(epoch FROM now() - finished_at) * 1000 AS age FROM freshet.checkpoints ORDER BY epoch',
      "SELECT * FROM freshet.recoveries WHERE kind <> 'rebalance' ORDER BY started_at DESC", 'SELECT * FROM freshet.backup');
    known = { checkpoints, recoveries, backup };
  });
  return () => known && [
    tiles(known.checkpoints.at(-1), known.recoveries[0], known.backup),
    checkpoints(known.checkpoints, !!known.backup),
    recoveries(known.recoveries),
    backfills(),
  ];
}

/** @param {Checkpoint} [last] @param {Recovery} [recovery] @param {Backup} [backup] */
const tiles = (last, recovery, backup) => h('div.tiles',
  tile('Last checkpoint', '', last ? [duration(Math.max(1000, Math.round(last.age / 1000) * 1000)), h('small', 'ago')] : 'None yet',
    h('p', last ? `The journal holds all after epoch ${exact(last.epoch)}.` : 'The journal holds every commit.')),
  tile('On disk', '', bytes(last?.total_bytes), h('p', last?.new_bytes ? `The last checkpoint wrote ${bytes(last.new_bytes)}.` : 'As of the last checkpoint.')),
  tile('Last recovery', '', recovery ? duration(recovery.duration_ms) : 'None yet',
    h('p', recovery ? `A ${recovery.kind}, which replayed ${some(recovery.replayed_epochs, 'epoch')}.` : 'This is the first start on this data.')),
  backup ? tile('Backup', backup.error ? 'bad' : 'good', capital(backup.state), h('p', backup.error ?? `${backup.location} has epoch ${exact(backup.uploaded_epoch)}.`))
    : tile('Backup', '', 'Off', h('p', 'The server runs without ', h('code', '--backup'), '.')));

/** @param {Checkpoint[]} all @param {boolean} backedUp */
function checkpoints(all, backedUp) {
  const measured = all.filter(c => c.duration_ms !== null), times = measured.map(c => c.finished_at);
  const series = (/** @type {string} */ name, /** @type {(c: Checkpoint) => number | null} */ of) => ({ name, values: measured.map(c => of(c) ?? 0) });
  return card('Checkpoints', { note: 'The latest, and those with a name' },
    measured.length > 1 && h('div.halves.padded.apart',
      chart(times, [series('Duration', c => c.duration_ms)], duration),
      chart(times, [series('Total', c => c.total_bytes), series('Written', c => c.new_bytes)], bytes, 1024)),
    all.length === 0 ? nothing('None has been taken since the start.') : table(all.filter((c, i) => c.name || i >= all.length - listed).reverse(), [
      ['Finished (UTC)', c => time(c.finished_at)],
      ['Name', c => c.name ?? h('span.muted', dash), 'wide'],
      ['Epoch', c => exact(c.epoch), 'number'],
      ['Duration', c => duration(c.duration_ms), 'number'],
      ['Written', c => bytes(c.new_bytes), 'number'],
      ['Total', c => bytes(c.total_bytes), 'number'],
      ['Backup', c => backedUp ? badge(c.uploaded ? 'good' : 'busy', c.uploaded ? 'uploaded' : 'pending') : h('span.muted', dash), 'number'],
    ]));
}

/** @param {Recovery[]} all */
const recoveries = all => card('Recoveries', { note: 'Each restart, restore and failover' },
  all.length === 0 ? nothing('The server has not had to recover.') : table(all.slice(0, listed), [
    ['Started (UTC)', r => time(r.started_at)],
    ['Kind', r => r.kind, 'wide'],
    ['Duration', r => duration(r.duration_ms), 'number'],
    ['Epochs replayed', r => exact(r.replayed_epochs), 'number'],
    ['Mismatches', r => r.replay_mismatches > 0 ? badge('bad', exact(r.replay_mismatches)) : '0', 'number'],
    ['Workers', r => r.workers, 'number'],
  ]));
