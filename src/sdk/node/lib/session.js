// Gets each call answered by some daemon.
//
// It connects, matches replies to calls by tag, probes a quiet daemon, and sends a call again
// wherever it failed to get through. Sending twice is harmless, because ACQUIRE carries an id.
// Requests made in one turn of the event loop leave in one write. Only `retain` keeps the process
// alive: every socket and every other timer is unreferenced.
'use strict';

const { PicketError, fields, isGrace, option, refusal } = require('./protocol');
const { Servers, pause, sleep } = require('./servers');

// How long a daemon may be quiet before it gets a PING: after a request, and while all calls wait.
const PROBE_DELAY = 100;
const IDLE_PROBE_DELAY = 1000;

// How long it then has to answer: if there is another address to try, and if there is none.
const PING_TIMEOUT = 1000;
const LONE_PING_TIMEOUT = 2500;

// A longer timer would fire at once.
const TIMER_MAX = 2 ** 31 - 1;

/** It may fire a little early. @param {number} when @param {() => void} action */
const timerAt = (when, action) =>
  setTimeout(action, Math.min(Math.max(Math.ceil(when - performance.now()), 1), TIMER_MAX)).unref();

class Call {
  waitUntil = 0;
  /** Rather than be sent again. */
  hearsOfGrace = false;
  /** A copy that was not answered may have taken effect. */
  inDoubt = false;
  tag = 0;
  sentAt = 0;
  begunAt = 0;
  timeout = Infinity;

  /**
   * @param {string | (() => string)} request a function words it anew for each sending, and
   *   nothing is sent if it is empty
   * @param {(reply: string | PicketError) => void} done
   */
  constructor(request, done) {
    this.request = request;
    this.done = done;
  }
}

class Session {
  /** @type {import('./connection').Connection | undefined} */
  connection;
  onConnect = () => {};
  #servers;
  #hasChoice;
  #signsIn;
  #isConnecting = false;
  #failures = 0;
  #trouble = '';
  #explanation = '';
  #retained = 0;
  /** @type {NodeJS.Timeout | undefined} */
  #anchor;

  /** @type {Map<number, Call>} */
  #sent = new Map();
  /** @type {Set<Call>} */
  #queued = new Set();
  #output = '';
  #lastTag = 0;
  #willResend = false;

  // One timer serves the probes and all timeouts, so that a call costs none of its own.
  /** @type {NodeJS.Timeout | undefined} */
  #timer;
  #checkAt = Infinity;
  #heardAt = 0;
  #writtenAt = 0;
  #pingedAt = 0;

  /** @param {import('./settings').Settings} settings */
  constructor(settings) {
    this.timeout = settings.timeout;
    this.#servers = new Servers(settings, (error) => this.#noteTrouble(error));
    this.#hasChoice = settings.addresses.length > 1;
    this.#signsIn = settings.login !== undefined;
  }

  /** Keeps the process alive while the sum is above zero. @param {1 | -1} change */
  retain(change) {
    this.#anchor ??= setInterval(() => {}, TIMER_MAX);
    this.#retained += change;
    if (this.#retained > 0) this.#anchor.ref();
    else this.#anchor.unref();
  }

  /** Fails the call after `timeout`, plus its wait once any daemon has been heard. @param {Call} call */
  submit(call, timeout = Infinity) {
    call.begunAt = performance.now();
    call.timeout = timeout;
    this.#checkBy(call.begunAt + timeout);
    this.resubmit(call);
  }

  /** @param {Call} call */
  resubmit(call) {
    if (this.connection) return this.#send(call);
    this.#queued.add(call);
    void this.#connect();
  }

  /** @param {Call} call */
  isSent(call) {
    return this.#sent.has(call.tag);
  }

  /** @param {Call} call */
  forget(call) {
    this.#sent.delete(call.tag);
    this.#queued.delete(call);
  }

  /** The call's answer still comes. @param {Call} call */
  endWait(call) {
    if (call.waitUntil && this.isSent(call)) this.#write(`@0 CANCEL ${call.tag}\n`);
    call.waitUntil = 0;
  }

  /** @param {Call} call */
  withdraw(call) {
    this.endWait(call);
    this.forget(call);
  }

  /** The calls go on over a new connection. @param {string} cause */
  disconnect(cause) {
    if (!this.connection) return;
    this.#trouble = `${this.connection.address.text}: ${cause}`;
    this.#servers.demote(this.connection.address);
    this.connection.close();
    this.connection = undefined;
    this.#failures++;
    this.#output = '';
    for (const call of this.#sent.values()) {
      call.inDoubt = true;
      this.#queued.add(call);
    }
    this.#sent.clear();
    void this.#connect();
  }

  /** @param {PicketError} error */
  close(error) {
    const calls = [...this.#sent.values(), ...this.#queued];
    this.#sent.clear();
    this.#queued.clear();
    this.disconnect('closed');
    for (const call of calls) call.done(error);
    clearInterval(this.#anchor);
    clearTimeout(this.#timer);
  }

  /** @param {Call} call */
  #send(call) {
    const request = typeof call.request === 'string' ? call.request : call.request();
    if (!request) return;
    call.tag = ++this.#lastTag;
    call.sentAt = performance.now();
    const wait = call.waitUntil > call.sentAt ? option('wait', call.waitUntil - call.sentAt) : '';
    this.#sent.set(call.tag, call);
    this.#write(`@${call.tag} ${request}${wait}\n`);
  }

  /** @param {string} line */
  #write(line) {
    if (!this.#output) process.nextTick(this.#flush);
    this.#output += line;
  }

  #flush = () => {
    if (!this.#output) return;
    this.connection?.write(this.#output);
    this.#output = '';
    this.#writtenAt = performance.now();
    this.#checkBy(this.#writtenAt + PROBE_DELAY);
  };

  #sendQueued() {
    if (!this.connection) return;
    for (const call of this.#queued) this.#send(call);
    this.#queued.clear();
  }

  async #connect() {
    if (this.#isConnecting) return;
    this.#isConnecting = true;
    while (this.#queued.size > 0 && !this.connection) {
      if (this.#failures > 1) await sleep(pause(this.#failures));
      try {
        const connection = await this.#servers.choose(this.#failures);
        if (this.#queued.size === 0) connection?.close();
        if (connection && !connection.ended) this.#adopt(connection);
      } catch (conflict) {
        this.#failures++;
        this.#refuseQueued(/** @type {PicketError} */ (conflict));
      }
    }
    this.#isConnecting = false;
  }

  /** @param {import('./connection').Connection} connection */
  #adopt(connection) {
    const { problem } = connection.stats;
    this.connection = connection;
    this.#heardAt = performance.now();
    this.#trouble = '';
    this.#explanation = problem ? `${connection.address.text}: ${problem}` : '';
    connection.onLines = (lines) => this.#takeLines(lines);
    connection.onEnd = (error) => this.disconnect(error.message);
    this.#sendQueued();
    this.onConnect();
  }

  /** @param {PicketError} error */
  #noteTrouble(error) {
    this.#trouble = error.message;
    if (error.code === 'DENIED') this.#refuseQueued(error);
    return this.#queued.size > 0;
  }

  /** @param {PicketError} error */
  #refuseQueued({ code, message }) {
    for (const call of [...this.#queued]) {
      if (this.#queued.delete(call)) call.done(new PicketError(code, message));
    }
  }

  /** @param {string[]} lines */
  #takeLines(lines) {
    this.#heardAt = performance.now();
    let cause;
    for (const line of lines) {
      const call = this.#sent.get(parseInt(line.slice(1), 10));
      if (!call) continue;
      this.#sent.delete(call.tag);
      const reply = line.slice(line.indexOf(' ') + 1);
      if (reply.startsWith('ERR UNAVAILABLE') || reply.startsWith('ERR NOTLEADER')) {
        cause = this.#postpone(call, reply) ?? cause;
      } else if (this.#signsIn && reply.startsWith('ERR AUTH')) {
        // A reload has signed this connection out. A new one shows whether that still stands.
        this.#queued.add(call);
        cause = refusal(reply).message;
      } else {
        this.#failures = 0;
        this.#explanation = '';
        call.done(reply);
      }
    }
    if (cause !== undefined) this.disconnect(cause);
  }

  /** Returns a cause if another daemon should be tried. @param {Call} call @param {string} reply */
  #postpone(call, reply) {
    const cause = (this.#explanation = refusal(reply).message);
    if (isGrace(reply)) {
      const graceEnds = this.#heardAt + Number(fields(reply).retry_ms);
      const isHopeless = this.#heardAt >= call.waitUntil && graceEnds > this.#expiry(call);
      if (call.hearsOfGrace || isHopeless) return void call.done(reply);
    } else {
      call.inDoubt = true;
    }
    this.#queued.add(call);
    if (!this.#willResend) {
      this.#willResend = true;
      timerAt(this.#heardAt + pause(++this.#failures), () => {
        this.#willResend = false;
        this.#sendQueued();
      });
    }
    if (reply.startsWith('ERR NOTLEADER') && this.connection) {
      this.#servers.suggest(cause.split(' ')[0], this.connection.address);
      return (this.#explanation = `not the leader: ${cause}`);
    }
    return this.#hasChoice && !isGrace(reply) ? cause : undefined;
  }

  /** @param {Call} call */
  #expiry({ begunAt, waitUntil, timeout }) {
    return (this.#heardAt >= begunAt ? Math.max(begunAt, waitUntil) : begunAt) + timeout;
  }

  /** @param {number} when */
  #checkBy(when) {
    if (when >= this.#checkAt) return;
    clearTimeout(this.#timer);
    this.#checkAt = when;
    // After a stall of the event loop, the replies that have arrived are read first.
    this.#timer = timerAt(when, () => void setImmediate(() => this.#check()));
  }

  #check() {
    const now = performance.now();
    this.#checkAt = Infinity;
    // V8 chains each outgrown table to the next, so an old Map carries all that passes through it
    // into the old generation. A fresh copy now and then halves the cost of a cycle.
    this.#sent = new Map(this.#sent);
    if (this.#sent.size > 0) this.#probe(now);
    let nextExpiry = Infinity;
    for (const call of [...this.#sent.values(), ...this.#queued]) {
      const expiry = this.#expiry(call);
      if (expiry > now) {
        nextExpiry = Math.min(nextExpiry, expiry);
      } else if (this.#queued.has(call) || this.isSent(call)) {
        call.inDoubt ||= this.isSent(call);
        this.withdraw(call);
        const why = this.#explanation || this.#trouble || 'no answer in time';
        call.done(new PicketError('UNAVAILABLE', why));
      }
    }
    this.#checkBy(nextExpiry);
  }

  /** @param {number} now */
  #probe(now) {
    const isPinged = this.#pingedAt > this.#heardAt;
    const due = isPinged
      ? this.#pingedAt + (this.#hasChoice ? PING_TIMEOUT : LONE_PING_TIMEOUT)
      : this.#heardAt + (this.#writtenAt > this.#heardAt ? PROBE_DELAY : IDLE_PROBE_DELAY);
    if (now < due) return this.#checkBy(due);
    if (isPinged) return this.disconnect('no answer in time');
    this.#pingedAt = now;
    this.#write('@0 PING\n');
  }
}

module.exports = { Call, Session, timerAt };
