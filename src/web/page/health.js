// Follows the state of the daemon and of its leader, whichever view is open.

import { call } from './api.js';
import { poll } from './poll.js';

/** @typedef {import("./api.js").Stats} Stats */

/**
 * @typedef {object} Sample How the leader's totals grew between two answers.
 * @property {number} time Of the second.
 * @property {number} seconds Between them.
 * @property {(total: "grants" | "queued" | "lost" | "commit_us" | "commits_timed") => number} growth
 */

export const HISTORY_MS = 5 * 60 * 1000;

/** Fires "change" after each answer, and after each failure to get one. */
export class Health extends EventTarget {
  /** @type {Stats | null} Of the daemon that serves this page. */
  own = null;

  /** @type {Stats | null} */
  leader = null;

  /** @type {import("./api.js").Member[]} */
  members = [];

  /** @type {Error | null} Why `own` is out of date. */
  ownError = null;

  /** @type {Error | null} Why `leader` and `members` are. */
  leaderError = null;

  /** @type {number | null} When the page first saw either error. */
  troubleSince = null;

  /** @type {{from: string, to: string, time: number} | null} */
  takeover = null;

  /** @type {Sample[]} Oldest first. */
  samples = [];

  /** @param {AbortSignal} signal */
  constructor(signal) {
    super();
    poll(() => this.#askOwn(), {
      signal,
      whileHidden: true,
      failed: (error) => this.#report({ ownError: error }),
    });
    poll(() => this.#askLeader(), {
      signal,
      whileHidden: true,
      failed: (error) => this.#report({ leaderError: error }),
    });
  }

  /** The stats that tell of a grace period, if there is one. */
  get grace() {
    const known = this.own?.state === 'standby' && !this.leaderError ? this.leader : this.own;
    return known?.state === 'grace' ? known : null;
  }

  /** Whether requests about locks get no answer at all through this daemon. */
  get isOut() {
    if (this.ownError || this.own?.state === 'waiting' || this.own?.state === 'stopped')
      return true;
    return this.own?.state === 'standby' && this.leaderError !== null;
  }

  async #askOwn() {
    this.#report({ own: await call('stats'), ownError: null });
  }

  async #askLeader() {
    const { members } = await call('members');
    const [{ address, stats }] = members;
    const before = this.members[0]?.address ?? address;
    if (address !== before) this.takeover = { from: before, to: address, time: Date.now() };
    else if (stats && this.leader && !this.leaderError) this.#addSample(this.leader, stats);
    this.#report({ members, leader: stats ?? null, leaderError: null });
  }

  /**
   * @param {Stats} before
   * @param {Stats} now Of the same daemon, which may have restarted in between.
   */
  #addSample(before, now) {
    const time = Date.now();
    const seconds = (now.uptime_ms - before.uptime_ms) / 1000;
    this.samples = this.samples.filter((sample) => sample.time > time - HISTORY_MS);
    if (seconds > 0)
      this.samples.push({
        time,
        seconds,
        growth: (total) => Math.max(now[total] - before[total], 0),
      });
  }

  /** @param {Partial<Health>} news */
  #report(news) {
    Object.assign(this, news);
    this.troubleSince = this.isOut ? (this.troubleSince ?? Date.now()) : null;
    this.dispatchEvent(new Event('change'));
  }
}
