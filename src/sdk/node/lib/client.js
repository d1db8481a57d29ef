// The client. index.d.ts describes its methods.
'use strict';

const { AsyncLocalStorage } = require('node:async_hooks');
const { setTimeout } = require('node:timers/promises');
const { Holder, Holders } = require('./holder');
const { Lock } = require('./lock');
const protocol = require('./protocol');
const { Call, Session } = require('./session');
const { readSettings } = require('./settings');
const { readTerms } = require('./terms');

const { PicketError, invalid, quoteName } = protocol;

/**
 * @typedef {import('../index').Client} PublicClient
 * @typedef {import('../index').LockOptions} LockOptions
 * @typedef {import('../index').Names} Names
 * @typedef {import('../index').Status} Status
 */

const HOLDING_MAX = 256;
const CLOSE_TIMEOUT = 1000;

/** The locks of the enclosing callbacks. @type {AsyncLocalStorage<Lock[]>} */
const enclosing = new AsyncLocalStorage();

const closed = () => new PicketError('CLOSED', 'the client is closed');

/** @param {unknown} error @param {string} code */
const hasCode = (error, code) => error instanceof PicketError && error.code === code;

/** @implements {PublicClient} */
class Client {
  #session;
  #holders;
  /** @type {Promise<void> | undefined} */
  #closing;

  /** @param {string | import('../index').ClientOptions} options */
  constructor(options = {}) {
    const settings = readSettings(typeof options === 'string' ? { servers: options } : options);
    this.#session = new Session(settings);
    this.#holders = new Holders(this.#session, protocol.quoteOwner(settings.owner));
  }

  /**
   * @template T
   * @param {Names} names
   * @param {(LockOptions & {ifAvailable?: boolean}) | ((lock: Lock) => T)} options
   * @param {(lock: Lock) => T} [callback]
   * @returns {Promise<Awaited<T>>}
   */
  async request(names, options = {}, callback) {
    if (typeof options === 'function') [options, callback] = [{}, options];
    if (typeof callback !== 'function') throw invalid('request() needs a callback');
    protocol.checkObject(options);
    const { ifAvailable, ...terms } = options;
    let lock, result;
    try {
      lock = await this.acquire(names, ifAvailable ? { ...terms, wait: 0 } : terms);
    } catch (error) {
      if (!ifAvailable || !hasCode(error, 'BUSY')) throw error;
      return await /** @type {(lock: Lock | null) => T} */ (callback)(null);
    }
    try {
      const outer = enclosing.getStore()?.filter((other) => other.held) ?? [];
      result = await enclosing.run([...outer, lock], callback, lock);
    } catch (cause) {
      await lock.release().catch((error) => {
        if (hasCode(error, 'LOST') && !hasCode(cause, 'LOST'))
          throw Object.assign(error, { cause });
      });
      throw cause;
    }
    await lock.release();
    return result;
  }

  /** @param {Names} names @param {LockOptions} options @returns {Promise<Lock>} */
  acquire(names, options = {}) {
    return new Promise((resolve, reject) => {
      const holder = new Holder(this.#holders, readTerms(names, options));
      const { signal, holding = enclosing.getStore() } = options;
      const listed = holding && holder.terms.wait ? this.#listHolding(holding) : '';
      const abort = () => holder.giveUp(signal?.reason);
      if (this.#closing) throw closed();
      signal?.throwIfAborted();
      signal?.addEventListener('abort', abort);
      holder.acquire(listed, (error) => {
        signal?.removeEventListener('abort', abort);
        if (error === undefined) resolve(new Lock(holder, this.#session));
        else reject(error);
      });
    });
  }

  /** @param {readonly import('../index').Lock[]} locks */
  #listHolding(locks) {
    const renewed = locks.filter((lock) => Lock.isRenewedBy(lock, this.#session));
    const tokens = renewed.slice(-HOLDING_MAX).map((lock) => lock.token);
    return tokens.length > 0 ? ` holding=${tokens.join()}` : '';
  }

  /** @param {string} name @param {number} token */
  async release(name, token) {
    const request = `RELEASE ${quoteName(name)} ${protocol.whole('the token', token)}`;
    const { reply, inDoubt } = await this.#ask(request);
    const error = protocol.judgeRelease(name, reply, inDoubt);
    if (error) throw error;
  }

  /** @param {string} name @returns {Promise<Status>} */
  async status(name) {
    return report(await this.#ask(`STATUS ${quoteName(name)}`));
  }

  /**
   * @param {string} name @param {{signal?: AbortSignal}} options
   * @returns {AsyncGenerator<Status, void>}
   */
  async *watch(name, options = {}) {
    protocol.checkKeys(options, ['signal']);
    for (let since = ''; ;) {
      const answer = await this.#ask(`WATCH ${quoteName(name)}${since}`, !!since, options.signal);
      if (hasCode(answer.reply, 'CLOSED')) return;
      const status = report(answer);
      since = ` version=${protocol.quote('the version', status.version, 512)}`;
      yield status;
    }
  }

  /**
   * @param {string} request @param {boolean} waits @param {AbortSignal} [signal]
   * @returns {Promise<{reply: string | Error, inDoubt: boolean}>}
   */
  #ask(request, waits = false, signal) {
    const session = this.#session;
    return new Promise((resolve, reject) => {
      if (this.#closing) return resolve({ reply: closed(), inDoubt: false });
      signal?.throwIfAborted();
      const call = new Call(request, (reply) => {
        signal?.removeEventListener('abort', abort);
        session.retain(-1);
        resolve({ reply, inDoubt: call.inDoubt });
      });
      const abort = () => {
        reject(signal?.reason);
        session.withdraw(call);
        call.done('');
      };
      signal?.addEventListener('abort', abort);
      session.retain(1);
      call.waitUntil = waits ? Infinity : 0;
      session.submit(call, waits ? Infinity : session.timeout);
    });
  }

  close() {
    return (this.#closing ??= this.#close());
  }

  async #close() {
    const holders = this.#holders;
    const until = performance.now() + CLOSE_TIMEOUT;
    for (const holder of [...holders.active]) holder.abandon(closed());
    while (holders.active.size > 0 && performance.now() < until) await setTimeout(2);
    this.#session.close(closed());
  }

  [Symbol.asyncDispose]() {
    return this.close();
  }
}

/** @param {{reply: string | Error}} answer @returns {Status & {version?: string}} */
function report({ reply }) {
  if (typeof reply !== 'string') throw reply;
  if (!reply.startsWith('OK')) throw protocol.refusal(reply);
  return JSON.parse(reply.slice(3));
}

module.exports = { Client };
