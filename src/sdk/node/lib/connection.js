// One connection to one daemon: opening it, signing in, and lines in both directions.
'use strict';

const net = require('node:net');
const tls = require('node:tls');
const { PicketError, refusal } = require('./protocol');

/**
 * @typedef {import('./settings').Address} Address
 * @typedef {import('./settings').Settings} Settings
 */

const STEP_TIMEOUT = 2500;
const REPLY_MAX = 1 << 24;

/** @param {Address} address @param {tls.SecureContext | undefined} secureContext */
function dial({ host, port }, secureContext) {
  if (port === 0) return net.connect({ path: host });
  const target = { host, port, autoSelectFamily: true };
  if (!secureContext) return net.connect(target);
  const servername = net.isIP(host) ? undefined : host;
  return tls.connect({ ...target, servername, secureContext, rejectUnauthorized: true });
}

/** Whoever takes it over after `greet` sets `onLines` and `onEnd`. */
class Connection {
  /** @type {(lines: string[]) => void} */
  onLines = () => {};
  /** @type {(error: Error) => void} */
  onEnd = () => {};
  /** @type {Record<string, unknown>} */
  stats = {};
  ended = false;
  #socket;
  #login;
  #partial = '';

  /** @param {Address} address @param {Settings} settings */
  constructor(address, settings) {
    this.address = address;
    this.#login = settings.login;
    this.#socket = dial(address, settings.tls)
      .setNoDelay()
      .setEncoding('utf8')
      .unref()
      .on('data', (text) => this.#read(String(text)))
      .on('error', (error) => this.#end(error))
      .on('end', () => this.#end(new Error('the connection was closed')))
      .on('timeout', () => this.#end(new Error('no answer in time')));
    // The resolver has limits of its own, and starting over would only lose its progress.
    const limit = () => void this.#socket.setTimeout(STEP_TIMEOUT);
    if (address.port === 0 || net.isIP(address.host)) limit();
    else this.#socket.once('lookup', limit);
  }

  /** Rejects with DENIED if trying again will not help, and else with UNAVAILABLE. */
  async greet() {
    try {
      const welcome = this.#login ? await this.#ask(this.#login) : 'OK';
      if (welcome !== 'OK') {
        const { code, message } = refusal(welcome);
        throw new PicketError(
          code === 'UNAVAILABLE' || code === 'LIMIT' ? code : 'DENIED',
          message,
        );
      }
      // If this is refused, the requests that follow will be told why.
      const stats = await this.#ask('STATS');
      if (stats.startsWith('OK ')) this.stats = JSON.parse(stats.slice(3));
      this.#socket.setTimeout(0);
    } catch (cause) {
      this.close();
      const { code = '', message } = /** @type {NodeJS.ErrnoException} */ (cause);
      const isDistrusted = this.#socket instanceof tls.TLSSocket && this.#socket.authorizationError;
      const isRefused = /^(DENIED|EPROTO|ERR_SSL_)/.test(code) || isDistrusted;
      const text = `${this.address.text}: ${message.trim() || code}`;
      throw new PicketError(isRefused ? 'DENIED' : 'UNAVAILABLE', text);
    }
  }

  /** @param {string} text */
  write(text) {
    this.#socket.write(text);
  }

  close() {
    this.ended = true;
    this.#socket.destroy();
  }

  /** @param {string} request @returns {Promise<string>} */
  #ask(request) {
    return new Promise((resolve, reject) => {
      this.onEnd = reject;
      this.onLines = ([reply]) => {
        if (reply.startsWith('@0 ')) resolve(reply.slice(3));
        else if (reply.startsWith('ERR ')) reject(refusal(reply));
        else reject(new Error('what answers there is not a Picket server'));
      };
      this.write(`@0 ${request}\n`);
    });
  }

  /** @param {string} text */
  #read(text) {
    const lines = (this.#partial + text).split('\n');
    this.#partial = lines.pop() ?? '';
    if (lines.length > 0 && !this.ended) this.onLines(lines);
    if (this.#partial.length > REPLY_MAX) this.#end(new Error('a reply is too long'));
  }

  /** @param {Error} error */
  #end(error) {
    if (this.ended) return;
    this.close();
    this.onEnd(error);
  }
}

module.exports = { Connection };
