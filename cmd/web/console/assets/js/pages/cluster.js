// The nodes, their heartbeats, and the times when shards have moved.
import { select } from '../api.js';
import { h } from '../dom.js';
import { bytes, dash, duration, exact, percent, some, time } from '../format.js';
import { badge, bar, card, nothing, table, tile } from '../widgets.js';

/** @typedef {import('../format.js').Figure} Figure */
/** @typedef {{name: string, role: string, state: string, address: string | null, version: string | null, shards: number, started_at: number,
 *             memory_bytes: Figure, disk_bytes: Figure, unfetched_bytes: Figure, sent_bytes: Figure, received_bytes: Figure,
 *             heartbeat_gap_p50_ms: Figure, heartbeat_gap_p99_ms: Figure, heartbeat_gap_p999_ms: Figure, heartbeat_gap_max_ms: Figure,
 *             lease_timeout_ms: Figure, lease_used: number | null}} Node */
/** @typedef {{kind: string, started_at: number, duration_ms: number, cause: string, shards: number, bytes: number, pause_ms: number}} Change */

const allShards = 256, listed = 20;

const stateTones = new Map([['active', 'good'], ['joining', 'busy'], ['draining', 'busy'], ['missing', 'bad']]);

/** @param {number} share of the lease timeout that a gap took */
const gapTone = share => share >= 0.8 ? 'bad' : share >= 0.5 ? 'warn' : 'good';

/** @type {import('../visit.js').Page} */
export function cluster(visit) {
  /** @type {{all: Node[], past: Change[]} | undefined} */
  let known;
  visit.every(2, async signal => {
    const [all, past] = await select(signal,
      'SELECT *, heartbeat_gap_max_ms / lease_timeout_ms AS lease_used FROM freshet.nodes ORDER BY name',
      "SELECT * FROM freshet.recoveries WHERE kind IN ('failover', 'rebalance') ORDER BY started_at DESC");
    known = { all, past };
  });
  return () => known && (known.all[0]?.role === 'single'
    ? nodes(known.all, ['This server runs alone, without ', h('code', '--cluster')])
    : [tiles(known.all, known.past), nodes(known.all, 'Bytes are those of operator state'), heartbeats(known.all), changes(known.past)]);
}

/** @param {Node[]} all @param {Change[]} past */
function tiles(all, past) {
  const active = all.filter(n => n.state === 'active').length, missing = all.find(n => n.state === 'missing');
  const [worst] = all.filter(n => n.lease_used !== null).sort((a, b) => Number(b.lease_used) - Number(a.lease_used));
  const [rebalance, failover] = ['rebalance', 'failover'].map(kind => past.find(c => c.kind === kind));
  return h('div.tiles',
    tile('Active nodes', missing ? 'bad' : active < 2 ? 'warn' : 'good', [active, h('small', `of ${all.length}`)],
      h('p', missing ? `${missing.name} is missing.` : active < 2 ? 'No other node could take over.' : `${all.find(n => n.role === 'leader')?.name ?? 'None'} leads.`)),
    worst ? tile('Longest heartbeat gap', gapTone(Number(worst.lease_used)), duration(worst.heartbeat_gap_max_ms),
      h('p', `On ${worst.name}: ${percent(worst.lease_used)} of its lease of ${duration(worst.lease_timeout_ms)}.`))
      : tile('Longest heartbeat gap', '', 'None yet', h('p', 'No lease has been renewed.')),
    tile('Last rebalance', '', rebalance ? duration(rebalance.duration_ms) : 'None yet',
      h('p', rebalance ? `It moved ${some(rebalance.shards, 'shard')}, and paused for at most ${duration(rebalance.pause_ms)}.` : 'Shards move when a node joins or is drained.')),
    tile('Last failover', '', failover ? duration(failover.duration_ms) : 'None yet',
      h('p', failover ? `It began at ${time(failover.started_at)} UTC.` : 'No node has been lost.')));
}

/** @param {Node} node */
const named = node => h('span.name', { title: node.name }, node.name);

/** @param {Node[]} all @param {import('../dom.js').Child} note */
const nodes = (all, note) => card('Nodes', { note }, table(all, [
  ['Node', named, 'wide'],
  ['Role', n => n.role === 'leader' ? badge('busy', n.role) : h('span.muted', n.role)],
  ['State', n => badge(stateTones.get(n.state) ?? 'plain', n.state)],
  ['Shards', n => bar(n.shards / allShards, exact(n.shards)), 'wide'],
  ['Memory', n => bytes(n.memory_bytes), 'number'],
  ['Disk', n => bytes(n.disk_bytes), 'number'],
  ['To fetch', n => bytes(n.unfetched_bytes), 'number'],
  ['Sent', n => bytes(n.sent_bytes), 'number'],
  ['Received', n => bytes(n.received_bytes), 'number'],
  ['Address', n => h('span.muted', n.address ?? dash)],
  ['Version', n => h('div.muted.clip.short', { title: n.version ?? undefined }, n.version ?? dash)],
  ['Started (UTC)', n => time(n.started_at), 'number'],
]));

/** @param {Node[]} all */
const heartbeats = all => card('Heartbeats', { note: 'Gaps between the renewals of each lease. A gap as long as the timeout causes a failover.' }, table(all, [
  ['Node', named, 'wide'],
  ['Median', n => duration(n.heartbeat_gap_p50_ms), 'number'],
  ['99%', n => duration(n.heartbeat_gap_p99_ms), 'number'],
  ['99.9%', n => duration(n.heartbeat_gap_p999_ms), 'number'],
  ['Longest', n => duration(n.heartbeat_gap_max_ms), 'number'],
  ['Longest, of the timeout', n => n.lease_used === null ? dash : bar(n.lease_used, undefined, gapTone(n.lease_used)), 'wide'],
  ['Lease timeout', n => duration(n.lease_timeout_ms), 'number'],
]));

/** @param {Change[]} past */
const changes = past => card('Rebalances and failovers', { note: 'Writes go on during a rebalance, but for its pauses' },
  past.length === 0 ? nothing('No shard has moved.') : table(past.slice(0, listed), [
    ['Started (UTC)', c => time(c.started_at)],
    ['Kind', c => badge(c.kind === 'failover' ? 'warn' : 'plain', c.kind)],
    ['Cause', c => h('span', { title: c.cause }, c.cause), 'wide'],
    ['Shards', c => exact(c.shards), 'number'],
    ['Size', c => bytes(c.bytes), 'number'],
    ['Duration', c => duration(c.duration_ms), 'number'],
    ['Longest pause', c => duration(c.pause_ms), 'number'],
  ]));
