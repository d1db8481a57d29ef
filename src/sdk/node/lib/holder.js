// The life of one lease: taking it, its deadline, renewals, reclaims, loss and release.
// The rules are those of picket-protocol(7).
'use strict';

const { randomBytes } = require('node:crypto');
const protocol = require('./protocol');
const { Call, timerAt } = require('./session');

const { PicketError, isGrace, lossReason, lost, numberAt, option, refusal, tokenOf } = protocol;

/**
 * @typedef {(error?: unknown) => void} Finish
 * @typedef {string | InstanceType<typeof PicketError>} Reply
 */

const CLOCK_RATE = 0.999;
const RENEWALS_PER_TTL = 6;
const RENEWAL_INTERVAL_MIN = 10;
const STALE_GRANTS_MAX = 3;
const UNKNOWN_TTL = 60_000;

// A younger lease costs no timer and no CHECK: its release tells of a loss soon enough.
const YOUTH = 40;
const CHECK_RETRY_DELAY = 1000;

// A daemon bounds the waits of a connection. Further leases learn of a loss when they are renewed.
const CHECKS_MAX = 4096;

// The program should hear of a loss now, and not once a daemon can be reached.
const LOST_RELEASE_TIMEOUT = 250;

// How long a release that nobody awaits keeps the process alive.
const LINGER = 1000;

const ignore = () => {};

/** All the leases of one client, from their request until nothing is left to do for them. */
class Holders {
  /** @type {Set<Holder>} */
  active = new Set();
  /** @type {Set<Holder>} */
  young = new Set();
  checks = 0;
  #idPrefix = randomBytes(15).toString('base64url');
  #idCount = 0;
  #willSweep = false;

  /** @param {import('./session').Session} session @param {string} owner quoted */
  constructor(session, owner) {
    this.session = session;
    this.owner = owner;
    session.onConnect = () => this.active.forEach((holder) => holder.bindKeep());
  }

  nextId() {
    return this.#idPrefix + this.#idCount++;
  }

  /** @param {Holder} holder */
  addYoung(holder) {
    this.young.add(holder);
    if (this.#willSweep) return;
    this.#willSweep = true;
    timerAt(performance.now() + YOUTH, () => {
      const young = this.young;
      this.#willSweep = false;
      this.young = new Set();
      // For the garbage collector's sake, as in session.js.
      if (this.active.size <= CHECKS_MAX) this.active = new Set(this.active);
      for (const each of young) each.tend();
    });
  }
}

class Holder {
  token = 0;
  /** @type {number | undefined} */
  slot;
  deadline = 0;
  /** Released, abandoned or detached. */
  isDone = false;
  /** @type {(reason: string) => void} */
  onLoss = ignore;

  #holders;
  #session;
  #owner;
  #identity;
  #isRetained = false;
  /** The ACQUIRE, until it is answered. @type {Call | undefined} */
  #call;
  /** @type {Finish} */
  #finish = ignore;
  #staleGrants = 0;

  /** @type {string | undefined} */
  #loss;
  #ttl = 0;
  #grantedAt = 0;
  #renewedAt = 0;
  #pinnedUntil = 0;
  #renewAt = 0;
  #checkAt = 0;
  /** @type {NodeJS.Timeout | undefined} */
  #timer;
  /** @type {Call[]} */
  #renewals = [];
  /** @type {Call | undefined} */
  #check;
  /** The connection of the latest RECLAIM. @type {unknown} */
  #reclaimedOn;

  /** @param {Holders} holders @param {import('./terms').Terms} terms */
  constructor(holders, terms) {
    this.terms = terms;
    this.#holders = holders;
    this.#session = holders.session;
    this.#owner = terms.owner || holders.owner;
    this.#identity = `${terms.kind} id=${holders.nextId()}`;
  }

  /** Why the lease can no longer be counted on, if so. It gives the notice if that is overdue. */
  loss() {
    if (!this.isDone && performance.now() >= this.deadline) this.tend();
    return this.#loss;
  }

  /** @param {string} holding @param {Finish} finish */
  acquire(holding, finish) {
    const { ttl, wait, keep, maxHold, minHold, pin } = this.terms;
    let request = this.#bareRequest() + holding;
    if (ttl) request += option('ttl', ttl);
    if (keep) request += option('keep', keep);
    if (maxHold) request += option('max_hold', maxHold);
    if (minHold) request += option('min_hold', minHold);
    if (pin) request += option('pin', pin);
    const call = new Call(request, (reply) => this.#takeGrant(call, reply));
    call.waitUntil = wait && performance.now() + wait;
    this.#call = call;
    this.#finish = finish;
    this.#holders.active.add(this);
    this.#retain(true);
    this.#session.submit(call, this.#session.timeout);
  }

  #bareRequest() {
    return `ACQUIRE ${this.terms.word}${this.#identity} owner=${this.#owner}`;
  }

  /** @param {Call} call @param {Reply} reply */
  #takeGrant(call, reply) {
    if (typeof reply !== 'string') return this.giveUp(reply);
    if (reply.startsWith('OK')) {
      const ttl = numberAt(reply, ' ttl_ms=') ?? 0;
      const waited = numberAt(reply, ' waited_ms=') ?? 0;
      this.deadline = call.sentAt + (waited + ttl) * CLOCK_RATE;
      if (this.deadline - performance.now() > (this.#staleGrants ? 0 : ttl / 2)) {
        return this.#begin(reply, ttl, call.sentAt + waited);
      }
      // The grant was slow to arrive. The same id tells how much of it is really left.
      call.inDoubt = true;
      if (++this.#staleGrants < STALE_GRANTS_MAX) return this.#session.resubmit(call);
      const message = 'each grant ran out before it arrived: raise the TTL';
      return this.giveUp(new PicketError('UNAVAILABLE', message));
    }
    const isBusy = reply.startsWith('BUSY');
    if (isBusy && protocol.fields(reply).reason === 'cancelled') {
      // A delayed copy, from an earlier connection, has taken this request's place.
      call.inDoubt = true;
      return this.#session.resubmit(call);
    }
    call.inDoubt &&= !isBusy;
    this.giveUp(refusal(reply, this.terms.name));
  }

  /** @param {string} reply @param {number} ttl @param {number} grantedAt */
  #begin(reply, ttl, grantedAt) {
    this.token = tokenOf(reply);
    this.slot = numberAt(reply, ' slot=');
    this.#call = undefined;
    this.#ttl = this.terms.ttl || ttl;
    this.#grantedAt = this.#renewedAt = grantedAt;
    this.#pinnedUntil = grantedAt + this.terms.pin;
    this.#renewAt = grantedAt + ttl / RENEWALS_PER_TTL;
    this.#checkAt = grantedAt + YOUTH;
    if (ttl > RENEWALS_PER_TTL * YOUTH) this.#holders.addYoung(this);
    else this.tend();
    this.#finish();
  }

  /** Ends the request unless it is granted, and leaves no lease behind. @param {unknown} error */
  giveUp(error) {
    const call = this.#call;
    if (!call || this.isDone) return;
    this.isDone = true;
    this.#finish(error);
    const isSent = this.#session.isSent(call);
    if (!isSent) this.#session.forget(call);
    if (!isSent && !call.inDoubt) return this.#end();
    // Sent again, this returns any lease that the id has, and else takes a harmless one.
    call.request = this.#bareRequest();
    call.done = (reply) => {
      if (typeof reply !== 'string' || !reply.startsWith('OK')) return this.#end();
      this.token = tokenOf(reply);
      this.#releaseInBackground();
    };
    this.#session.endWait(call);
    this.#ttl = this.terms.ttl || UNKNOWN_TTL;
    this.#pinnedUntil = performance.now() + this.terms.pin;
    this.#linger();
    if (!isSent) return this.#session.submit(call, this.#longestLife());
    call.begunAt = performance.now();
    call.timeout = this.#longestLife();
  }

  #longestLife() {
    const promised = Math.max(this.deadline, this.#pinnedUntil) - performance.now();
    return Math.max(promised, 0) + this.#ttl + this.terms.keep + this.#session.timeout;
  }

  /** Does what is due, and sets the timer for the rest. */
  tend() {
    if (this.isDone || this.#loss) return;
    const now = performance.now();
    if (now >= this.deadline) return this.#lapse();
    let due = this.deadline;
    if (this.terms.watchdog && this.#renewals.length === 0) {
      if (now >= this.#renewAt) this.#renew('', ignore, Infinity);
      else due = Math.min(due, this.#renewAt);
    }
    if (!this.#check && now >= this.#checkAt) this.#startCheck(now);
    if (!this.#check) due = Math.min(due, this.#checkAt);
    clearTimeout(this.#timer);
    this.#timer = timerAt(due, () => this.tend());
  }

  #lapse() {
    const { maxHold } = this.terms;
    const isNear = maxHold && this.deadline >= this.#grantedAt + maxHold * 0.99 - this.#ttl / 10;
    this.#lose(isNear ? 'max_hold' : 'deadline');
    // In grace, a daemon takes a RENEW on that connection for the word of a timely holder.
    if (this.#reclaimedOn === this.#session.connection) {
      this.#session.disconnect('a lock was not reclaimed in time');
    }
  }

  /** @param {number} now */
  #startCheck(now) {
    this.#checkAt = now + CHECK_RETRY_DELAY;
    if (this.#holders.checks >= CHECKS_MAX) return;
    this.#holders.checks++;
    this.#check = new Call(`CHECK ${this.terms.word} ${this.token}`, (reply) => {
      this.#check = undefined;
      this.#holders.checks--;
      this.#checkAt = performance.now() + CHECK_RETRY_DELAY;
      if (typeof reply === 'string' && reply.startsWith('LOST')) this.#lose(lossReason(reply));
      // The watchdog will be told the same, and reclaim. A grace period outlasts a fixed lease.
      if (typeof reply === 'string' && isGrace(reply)) this.#renewAt = 0;
      this.tend();
    });
    this.#check.waitUntil = Infinity;
    this.#check.hearsOfGrace = true;
    this.#session.submit(this.#check);
  }

  bindKeep() {
    if (!this.terms.keep || !this.token || this.isDone || this.loss()) return;
    if (this.#renewals.length === 0) this.#renew('', ignore, Infinity);
  }

  /**
   * @param {number | undefined} ttl @param {string} owner @param {number | undefined} pin
   * @param {Finish} finish
   */
  renew(ttl, owner, pin, finish) {
    if (this.loss() || this.isDone) return finish(this.#lossError());
    let options = owner && ` owner=${owner}`;
    if (ttl !== undefined) options += option('ttl', ttl);
    if (pin !== undefined) options += option('pin', pin);
    /** @type {Finish} */
    const takeTerms = (error) => {
      if (!error && owner) this.#owner = owner;
      if (!error && pin !== undefined) this.#pinnedUntil = performance.now() + pin;
      finish(error);
    };
    this.#renew(options, takeTerms, this.#session.timeout);
  }

  /**
   * Sends RENEW. If that is told of grace, sends RECLAIM, and then RENEW for `options`.
   * @param {string} options @param {Finish} finish @param {number} timeout
   */
  #renew(options, finish, timeout) {
    const { word, keep } = this.terms;
    const renewal = `RENEW ${word} ${this.token}${options}${keep ? option('keep', keep) : ''}`;
    const call = new Call(renewal, (reply) => {
      if (typeof reply === 'string' && performance.now() < this.deadline) {
        const isReclaim = call.request !== renewal;
        if (reply.startsWith('OK')) this.#extend(call.sentAt, numberAt(reply, ' ttl_ms=') ?? 0);
        if (isReclaim ? reply.startsWith('OK') && options : isGrace(reply)) {
          call.request = isReclaim ? renewal : () => this.#reclaim();
          return this.#session.resubmit(call);
        }
      }
      this.#renewals = this.#renewals.filter((other) => other !== call);
      finish(this.#judgeRenewal(reply));
    });
    call.hearsOfGrace = true;
    this.#renewals.push(call);
    this.#session.submit(call, timeout);
  }

  /** @param {Reply} reply */
  #judgeRenewal(reply) {
    let error;
    if (typeof reply !== 'string') error = reply;
    else if (reply.startsWith('LOST')) this.#lose(lossReason(reply));
    else if (!reply.startsWith('OK')) error = refusal(reply);
    const retryAt = performance.now() + Math.min(this.#ttl / 10, 1000);
    if (error) this.#renewAt = Math.max(this.#renewAt, retryAt);
    this.tend();
    return this.#loss || this.isDone ? this.#lossError() : error;
  }

  /** @param {number} sentAt @param {number} ttl */
  #extend(sentAt, ttl) {
    const { maxHold } = this.terms;
    // A daemon counts what remained of `max_hold` from when it got round to the RECLAIM.
    const limit = this.#reclaimedOn && maxHold ? this.#grantedAt + maxHold : Infinity;
    const interval = Math.min(ttl, this.#ttl) / RENEWALS_PER_TTL;
    this.deadline = Math.max(this.deadline, Math.min(sentAt + ttl * CLOCK_RATE, limit));
    this.#renewedAt = sentAt;
    this.#renewAt = sentAt + Math.max(interval, RENEWAL_INTERVAL_MIN);
  }

  #reclaim() {
    const now = performance.now();
    if (now >= this.deadline) return '';
    const { word, keep, maxHold, minHold } = this.terms;
    /** @param {string} key @param {number} end */
    const rest = (key, end) => (end > now + 1 ? option(key, end - now) : '');
    this.#reclaimedOn = this.#session.connection;
    return (
      `RECLAIM ${word} ${this.token}${this.#identity} owner=${this.#owner}` +
      option('ttl', this.#ttl) +
      (this.slot === undefined ? '' : ` slot=${this.slot}`) +
      (maxHold ? option('max_hold', Math.max(this.#grantedAt + maxHold - now, 1)) : '') +
      rest('keep', this.#renewedAt + keep) +
      rest('min_hold', this.#grantedAt + minHold) +
      rest('pin', this.#pinnedUntil)
    );
  }

  /** @param {string} reason */
  #lose(reason) {
    if (this.#loss || this.isDone) return;
    this.#loss = reason;
    this.#stop(true);
    // Not from here: a listener may call back into the client.
    queueMicrotask(() => this.onLoss(reason));
    this.#retain(false);
  }

  #lossError() {
    return lost(this.terms.name, this.#loss ?? 'released');
  }

  /** @param {boolean} cancelsCheck */
  #stop(cancelsCheck) {
    this.#holders.young.delete(this);
    clearTimeout(this.#timer);
    if (this.#check) {
      if (cancelsCheck) this.#session.endWait(this.#check);
      this.#session.forget(this.#check);
      this.#check = undefined;
      this.#holders.checks--;
    }
    for (const call of this.#renewals) {
      this.#session.forget(call);
      call.done(this.#lossError());
    }
  }

  /** @param {Finish} finish */
  release(finish) {
    const error = this.loss() || this.isDone ? this.#lossError() : undefined;
    if (this.isDone) return finish(error);
    this.isDone = true;
    this.#stop(false); // the CHECK ends with the lease
    this.#retain(true);
    const { timeout } = this.#session;
    const call = new Call(`RELEASE ${this.terms.word} ${this.token}`, (reply) => {
      if (typeof reply !== 'string' && reply.code === 'UNAVAILABLE') {
        this.#releaseInBackground();
        return finish(error);
      }
      this.#end();
      finish(error ?? protocol.judgeRelease(this.terms.name, reply, call.inDoubt));
    });
    this.#session.submit(call, error ? Math.min(timeout, LOST_RELEASE_TIMEOUT) : timeout);
  }

  #releaseInBackground() {
    const call = new Call(`RELEASE ${this.terms.word} ${this.token}`, () => this.#end());
    this.#linger();
    this.#session.submit(call, this.#longestLife());
  }

  /** The program wants the lease no more, whether or not it is granted. @param {unknown} error */
  abandon(error) {
    if (this.#call) return this.giveUp(error);
    if (this.isDone) return;
    this.#lose('released');
    this.isDone = true;
    this.#releaseInBackground();
  }

  detach() {
    if (this.isDone) return;
    this.isDone = true;
    this.#stop(true);
    this.#end();
    if (!this.terms.keep) return;
    const unbind = new Call(`RENEW ${this.terms.word} ${this.token} keep=0`, ignore);
    this.#session.submit(unbind, this.#session.timeout);
  }

  /** @param {boolean} isRetained */
  #retain(isRetained) {
    if (isRetained !== this.#isRetained) this.#session.retain(isRetained ? 1 : -1);
    this.#isRetained = isRetained;
  }

  #linger() {
    this.#retain(true);
    clearTimeout(this.#timer);
    this.#timer = timerAt(performance.now() + LINGER, () => this.#retain(false));
  }

  #end() {
    clearTimeout(this.#timer);
    this.#holders.active.delete(this);
    this.#retain(false);
  }
}

module.exports = { Holder, Holders };
