// A lock that was granted, as the program sees it.
'use strict';

const { checkKeys, lost, milliseconds, quoteOwner } = require('./protocol');

/** @typedef {import('../index').Lock} PublicLock */

/** @param {(finish: import('./holder').Finish) => void} start @returns {Promise<void>} */
const finished = (start) =>
  new Promise((resolve, reject) =>
    start((error) => (error === undefined ? resolve() : reject(error))),
  );

/** @implements {PublicLock} */
class Lock {
  #holder;
  #session;
  #isGivenBack = false;
  /** Made when first asked for, since it costs more than the rest of a cycle.
   * @type {AbortController | undefined} */
  #controller;

  /** @param {import('./holder').Holder} holder @param {import('./session').Session} session */
  constructor(holder, session) {
    this.#holder = holder;
    this.#session = session;
    this.name = holder.terms.name;
    this.token = holder.token;
    this.slot = holder.slot;
  }

  /** Whether a request may list it in `holding=`.
   * @param {PublicLock} lock @param {import('./session').Session} session */
  static isRenewedBy(lock, session) {
    return #holder in lock && lock.#session === session && lock.#holder.terms.watchdog && lock.held;
  }

  get signal() {
    const controller = (this.#controller ??= new AbortController());
    const loss = this.#holder.loss();
    this.#holder.onLoss = (reason) => controller.abort(lost(this.name, reason));
    if (loss && !controller.signal.aborted) this.#holder.onLoss(loss);
    return controller.signal;
  }

  get held() {
    return !this.#holder.loss() && !this.#holder.isDone;
  }

  get deadline() {
    return this.#holder.deadline;
  }

  /** @param {import('../index').RenewOptions} options */
  renew(options = {}) {
    return finished((finish) => {
      checkKeys(options, ['ttl', 'owner', 'pin']);
      const { ttl, owner, pin } = options;
      this.#holder.renew(
        ttl === undefined ? ttl : milliseconds('ttl', ttl, 1),
        owner === undefined ? '' : quoteOwner(owner),
        pin === undefined ? pin : milliseconds('pin', pin),
        finish,
      );
    });
  }

  release() {
    if (this.#isGivenBack) return Promise.resolve();
    this.#isGivenBack = true;
    return finished((finish) => this.#holder.release(finish));
  }

  detach() {
    if (this.#isGivenBack) return;
    const loss = this.#holder.loss();
    this.#isGivenBack = true;
    this.#holder.detach();
    if (loss) throw lost(this.name, loss);
  }

  [Symbol.asyncDispose]() {
    return this.release();
  }
}

module.exports = { Lock };
