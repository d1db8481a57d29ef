// What an engineer on call must know before anything else: the cause, the time, and what to do.

import { h } from './dom.js';
import { clock, duration, sentence } from './format.js';
import { label, prose } from './widgets.js';

/** @typedef {import("./health.js").Health} Health */

const TAKEOVER_SHOWN_MS = 2 * 60 * 1000;

/**
 * Only the title is an alert, so that a screen reader does not read out each second.
 * @param {import("./widgets.js").Tone} tone
 * @param {string} title
 * @param {string} time
 * @param {Record<string, import("./dom.js").Content>} facts
 */
function banner(tone, title, time, facts) {
  return h(
    'section',
    { class: `banner ${tone}`, 'data-key': title },
    h('header', {}, h('strong', { role: 'alert' }, title), h('span', { class: 'time' }, time)),
    h(
      'dl',
      {},
      Object.entries(facts).map(([term, fact]) => [h('dt', {}, term), h('dd', {}, fact)]),
    ),
  );
}

/** @param {Health} health */
function outage({ own, ownError, leaderError, troubleSince }) {
  const time = `first seen at ${clock(troubleSince ?? Date.now())}`;
  if (ownError || own?.state === 'stopped')
    return banner('bad', 'This daemon does not answer', time, {
      Cause: 'It has stopped, or this browser cannot reach it. What is below is out of date.',
      'What to do': 'Check that picketd runs, or open the page of another daemon.',
    });
  const cause = own?.problem ?? leaderError?.message ?? 'the daemon is starting';
  return banner('bad', 'Outage: no lock is granted or renewed here', time, {
    Cause: prose(sentence(cause)),
    'Time left': 'It lasts until the cause is gone. Each holder is safe until its lease runs out.',
    'What to do': prose(
      'Check Redis and the leader, and the network to them; `picket doctor` helps. ' +
        'Service resumes by itself. Leave the daemons running, since they remember the leases.',
    ),
  });
}

/** @param {import("./api.js").Stats} stats */
function grace({ grace_ms = 0, grace_cause, first_start }) {
  return banner('warn', 'Grace period: no new lock is granted', `${duration(grace_ms)} left`, {
    Cause: sentence(grace_cause ?? 'leases from before may still be held'),
    'What to do': prose(
      first_start
        ? 'If this namespace is new, run `picket init`. Otherwise wait.'
        : 'Wait: it ends by itself, and holders can keep their locks meanwhile. Only if you are ' +
            'sure that no other holder and no earlier leader still runs, end it with ' +
            '`picket resume --force`.',
    ),
  });
}

/** @param {NonNullable<Health["takeover"]>} takeover */
function newLeader({ from, to, time }) {
  return banner('info', 'A new leader has taken over', `at ${clock(time)}`, {
    'What happened': [label(to), ' leads in place of ', label(from), '.'],
    'What to do': 'If that was not planned, find out why, and see that a standby is left.',
  });
}

/** @param {Health} health */
export function banners(health) {
  const { takeover } = health;
  return [
    health.isOut ? outage(health) : health.grace && grace(health.grace),
    takeover && Date.now() - takeover.time < TAKEOVER_SHOWN_MS && newLeader(takeover),
  ];
}
