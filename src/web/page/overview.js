// The first view: whether all is well, and if not, where to look.

import { call } from './api.js';
import { h, patch } from './dom.js';
import { bytes, count, duration, number } from './format.js';
import { plot } from './plot.js';
import { poll } from './poll.js';
import { badge, card, empty, holderBadges, label, lockLink, prose } from './widgets.js';
import { staleNote, table, waiting, who } from './widgets.js';

/** @typedef {import("./health.js").Health} Health */
/** @typedef {import("./api.js").OldHolder} OldHolder */
/** @typedef {import("./api.js").Checkup} Checkup */
/** @typedef {import("./health.js").Sample} Sample */
/** @typedef {Parameters<Sample["growth"]>[0]} Total */

const ROWS = 8;

// What the doctor finds in these, a banner says already.
const BANNER_CHECKS = ['redis', 'grace'];

/**
 * @param {string} title
 * @param {string} value
 * @param {string} detail
 * @param {import("./widgets.js").Tone} [tone]
 */
function tile(title, value, detail, tone) {
  return h(
    'section',
    { class: 'card tile', 'aria-label': title },
    h('h2', {}, title),
    h('b', { class: tone && `dot ${tone}` }, value),
    h('span', { class: 'muted' }, detail),
  );
}

/** @param {Health} health */
function lastSeen(health) {
  return health.isOut && health.leader !== null && 'as last seen';
}

/** @param {Health} health */
function stateTile(health) {
  if (health.isOut) return tile('State', 'Outage', 'nothing is granted', 'bad');
  if (health.grace) return tile('State', 'Grace period', 'nothing is granted yet', 'warn');
  if (!health.leader) return tile('State', '–', '');
  return tile('State', 'Serving', `led by ${health.members[0].address}`, 'good');
}

/** @param {Health} health */
function tiles(health) {
  const { leader, members } = health;
  /** @param {number | undefined} age */
  const oldest = (age) =>
    lastSeen(health) || (age ? `the oldest for ${duration(age)}` : 'right now');
  const heirs = members.filter((member) => member.heir).length;
  return h(
    'div',
    { class: 'tiles' },
    stateTile(health),
    tile('Leases', leader ? number(leader.leases) : '–', oldest(leader?.oldest_holder_ms)),
    tile('Waiting', leader ? number(leader.waiters) : '–', oldest(leader?.oldest_waiter_ms)),
    tile(
      'Daemons',
      leader ? number(members.length) : '–',
      lastSeen(health) || `${heirs || 'none'} ready to take over`,
    ),
  );
}

/**
 * @param {Sample[]} samples
 * @param {Total} total
 */
function sum(samples, total) {
  return samples.reduce((soFar, { growth }) => soFar + growth(total), 0);
}

/** @param {Health} health */
function plots({ samples }) {
  /** @param {Total} total */
  const rates = (total) =>
    samples.map(({ time, seconds, growth }) => ({
      time,
      span: seconds * 1000,
      value: growth(total) / seconds,
    }));
  return h(
    'div',
    { class: 'plots' },
    plot('Grants', ' a second', 'info', rates('grants')),
    plot('Waits', ' a second', 'warn', rates('queued')),
    plot('Losses', ' in this time', 'bad', rates('lost'), sum(samples, 'lost')),
  );
}

/** @param {import("./api.js").Contended[]} locks */
function contendedTable(locks) {
  if (locks.length === 0) return empty('Nobody has had to wait lately.');
  return table(locks.slice(0, ROWS), (lock) => lock.name, [
    { title: 'Lock', cell: (lock) => lockLink(lock.name), class: 'lead' },
    { title: 'Recent conflicts', cell: (lock) => number(lock.conflicts), class: 'figure' },
    {
      title: 'Longest wait',
      cell: ({ waited_ms }) => (waited_ms === undefined ? '–' : duration(waited_ms)),
      class: 'figure',
    },
    { title: 'Queue', cell: (lock) => waiting(lock.waiters), class: 'figure' },
  ]);
}

/** @param {OldHolder[]} holders */
function oldestTable(holders) {
  if (holders.length === 0) return empty('No lock is held.');
  return table(holders, (holder) => holder.name, [
    { title: 'Lock', cell: (holder) => lockLink(holder.name), class: 'lead' },
    { title: 'Holder', cell: (holder) => [who(holder), holderBadges(holder)] },
    { title: 'Held for', cell: (holder) => duration(holder.held_ms), class: 'figure' },
    { title: 'Queue', cell: (holder) => waiting(holder.waiters), class: 'figure' },
  ]);
}

/** @param {import("./api.js").Member} member */
function roleOf({ role, heir, linked }) {
  if (role === 'leader') return badge('good', 'leader');
  return [
    badge('plain', 'standby'),
    heir
      ? badge('info', 'ready', 'It can take over without a grace period.')
      : badge('warn', 'not ready', 'Its takeover would begin with a grace period.'),
    !linked && badge('bad', 'no link', 'It cannot pass requests on to the leader.'),
  ];
}

/** @param {import("./api.js").Member[]} members */
function membersTable(members) {
  if (members.length === 0) return empty('Only a leader knows the members.');
  return table(members, (member) => member.address, [
    { title: 'Address', cell: (member) => label(member.address), class: 'lead' },
    { title: 'Role', cell: roleOf },
    { title: 'Version', cell: (member) => label(member.version) },
    { title: 'Up for', cell: (member) => duration(member.uptime_ms), class: 'figure' },
  ]);
}

/**
 * @param {Checkup["redis"]} redis
 * @param {Sample[]} samples
 */
function redisFacts(redis, samples) {
  const { kind, up, address, server, used_bytes = 0, max_bytes, synced, replicas } = redis;
  const lately = samples.slice(-10);
  const commitTime = sum(lately, 'commit_us') / sum(lately, 'commits_timed') / 1000;
  const facts = up
    ? {
        Server: `${server} (${kind})`,
        Address: address ?? '',
        Memory: bytes(used_bytes) + (max_bytes ? ` of ${bytes(max_bytes)}` : ', with no limit'),
        Copies: `${count(replicas ?? 0, 'replica')}, ${synced ? 'synced' : 'not known to sync'} to disk`,
        Commits: Number.isFinite(commitTime) ? `take ${number(commitTime)}ms` : '–',
      }
    : { Server: 'out of reach' };
  return h(
    'dl',
    { class: 'facts' },
    Object.entries(facts).map(([term, fact]) => [h('dt', {}, term), h('dd', {}, label(fact))]),
  );
}

/** @param {Checkup["findings"]} findings */
function findingsCard(findings) {
  const items = findings.map(({ severity, problem, cure }) =>
    h(
      'li',
      {},
      badge(severity === 'risk' ? 'warn' : 'plain', severity),
      h('div', {}, h('p', {}, prose(problem)), h('p', { class: 'muted' }, prose(cure))),
    ),
  );
  return card('Set-up', prose('from `picket doctor`'), h('ul', { class: 'findings' }, items));
}

/**
 * Walks the whole table, a few thousand locks for each request.
 * @param {AbortSignal} signal
 * @param {(oldest: OldHolder[]) => void} progress
 */
async function findOldest(signal, progress) {
  /** @type {OldHolder[]} */
  let oldest = [];
  for (let cursor = '0'; ; progress(oldest)) {
    const page = await call('top', { cursor });
    oldest = [...oldest, ...page.longest].sort((a, b) => a.token - b.token).slice(0, ROWS);
    cursor = page.cursor;
    if (cursor === '0' || signal.aborted) return oldest;
  }
}

/** @type {import("./main.js").View} */
export function showOverview(root, { health, signal }) {
  /** @type {import("./api.js").Contended[] | null} */
  let contended = null;
  /** @type {OldHolder[] | null} */
  let oldest = null;
  /** @type {Checkup | null} */
  let checkup = null;
  /** @type {Error | null} */
  let error = null;

  function draw() {
    const pending = () => empty(error ? 'Not known.' : 'Loading…');
    const age = lastSeen(health);
    const isUp = checkup?.redis.up;
    const findings = checkup?.findings.filter(({ check }) => !BANNER_CHECKS.includes(check)) ?? [];
    patch(
      root,
      h('h1', {}, 'Overview'),
      !health.isOut && staleNote(error),
      tiles(health),
      plots(health),
      h(
        'div',
        { class: 'pair' },
        card('Contended locks', age, contended ? contendedTable(contended) : pending()),
        card('Oldest holders', age, oldest ? oldestTable(oldest) : pending()),
        card('Members', age, membersTable(health.members)),
        card(
          'Redis',
          health.ownError ? age : checkup && badge(isUp ? 'good' : 'bad', isUp ? 'up' : 'down'),
          checkup ? redisFacts(checkup.redis, health.samples) : pending(),
        ),
      ),
      findings.length > 0 && findingsCard(findings),
    );
  }

  /** @param {Error} failure */
  function failed(failure) {
    error = failure;
    draw();
  }

  async function askContended() {
    contended = (await call('top')).contended;
    error = null;
    draw();
  }

  async function askOldest() {
    const isFirst = oldest === null;
    oldest = await findOldest(signal, (soFar) => {
      if (isFirst) oldest = soFar;
    });
    draw();
  }

  async function askDoctor() {
    checkup = await call('doctor');
    draw();
  }

  health.addEventListener('change', draw, { signal });
  poll(askContended, { signal, failed });
  poll(askOldest, { signal, failed, heavy: true, interval: 2000 });
  poll(askDoctor, { signal, failed, interval: 3000 });
  draw();
  return 'Overview';
}
