// A client's settings, from its options and from the variables of picket(1).
'use strict';

const { X509Certificate } = require('node:crypto');
const { readFileSync } = require('node:fs');
const { hostname } = require('node:os');
const { basename } = require('node:path');
const { createSecureContext } = require('node:tls');
const {
  OWNER_MAX,
  UNPRINTABLE,
  checkKeys,
  flag,
  invalid,
  milliseconds,
  quote,
} = require('./protocol');

/**
 * @typedef {import('../index').ClientOptions} ClientOptions
 * @typedef {{text: string, host: string, port: number}} Address a port of 0 makes `host` a path
 * @typedef {ReturnType<typeof readSettings>} Settings
 */

const KEYS = 'servers timeout user secret secretFile tls caFile certFile keyFile'.split(' ');
const DEFAULT_PORT = 7440;
const CREDENTIAL_MAX = 2048;
const SPAN = /(\d+(?:\.\d+)?)(ms|s|m|h|d)/g;

/** @type {Record<string, number>} */
const UNITS = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

/** @param {string} name */
const variable = (name) => process.env[`PICKET_${name}`]?.trim() || undefined;

/** @param {string} text @returns {Address | undefined} */
function parseAddress(text) {
  if (/^unix:./.test(text)) return { text, host: text.slice(5), port: 0 };
  const match = /^(?:\[([\w:.%]+)\]|([\w.-]+))(?::(\d{1,5}))?$/.exec(text);
  const port = Number(match?.[3] ?? DEFAULT_PORT);
  return match && port > 0 && port < 65536 ? { text, host: match[1] ?? match[2], port } : undefined;
}

/** @param {ClientOptions} options */
function readAddresses({ servers = variable('SERVER') ?? `127.0.0.1:${DEFAULT_PORT}` }) {
  const listed = String(servers).split(',');
  return [...new Set(listed.map((text) => text.trim()))].map((text) => {
    const address = parseAddress(text);
    if (address) return address;
    const forms = 'write host:port, [::1]:port or unix:/path';
    // A URL may hold a secret, so it is not repeated.
    if (String(servers).includes('@')) {
      throw invalid(`bad server: ${forms}, and give a user and a secret separately`);
    }
    throw invalid(`bad server ${JSON.stringify(text)}: ${forms}`);
  });
}

/** @param {ClientOptions} options */
function readTimeout({ timeout }) {
  if (timeout === undefined) {
    const text = (variable('SERVER_TIMEOUT') ?? '5s').toLowerCase();
    if (text.replace(SPAN, ''))
      throw invalid('PICKET_SERVER_TIMEOUT must be a duration such as 5s');
    timeout = 0;
    for (const [, count, unit] of text.matchAll(SPAN)) timeout += Number(count) * UNITS[unit];
  }
  return milliseconds('the timeout', timeout, 1);
}

/** @template T @param {string} what @param {() => T} read */
function load(what, read) {
  try {
    return read();
  } catch (error) {
    throw invalid(`cannot load ${what}: ${/** @type {Error} */ (error).message}`);
  }
}

/** @param {ClientOptions} options */
function readLogin({ user = variable('USER'), secret, secretFile }) {
  if (secret === undefined && secretFile === undefined) {
    secret = process.env.PICKET_SECRET || undefined;
    secretFile = variable('SECRET_FILE');
  }
  if (secretFile !== undefined) {
    if (secret !== undefined) throw invalid('give a secret or a secret file, not both');
    const file = secretFile;
    secret = load('the secret file', () => readFileSync(file, 'utf8'));
    secret = secret.replace(/^\ufeff|[\r\n]+$/g, '');
  }
  if (secret === undefined) {
    if (user) throw invalid(`the user ${JSON.stringify(user)} needs a secret or a secret file`);
    return undefined;
  }
  const name = quote('the user', user || 'default', CREDENTIAL_MAX);
  return `AUTH ${name} ${quote('the secret', secret, CREDENTIAL_MAX)}`;
}

/** @param {ClientOptions} options */
function readTls({
  tls,
  caFile = variable('CA_FILE'),
  certFile = variable('CERT_FILE'),
  keyFile = variable('KEY_FILE'),
}) {
  if (tls === undefined) {
    const text = variable('TLS') ?? 'no';
    tls = /^(yes|true|1)$/i.test(text);
    if (!tls && !/^(no|false|0)$/i.test(text)) throw invalid('PICKET_TLS must be yes or no');
  }
  const files = [caFile, certFile, keyFile || certFile];
  if (!flag('tls', tls) && !files.some(Boolean)) return undefined;
  if (keyFile && !certFile) throw invalid('a key file needs its certificate file');
  return load([caFile, certFile, keyFile].filter(Boolean).join(', '), () => {
    const [ca, cert, key] = files.map((file) => (file ? readFileSync(file) : undefined));
    if (ca) new X509Certificate(ca); // or a file without one would pass
    return createSecureContext({ ca, cert, key });
  });
}

function defaultOwner() {
  const place = `@${hostname().slice(0, 64)}:${process.pid}`;
  const program = [...basename(process.argv[1] ?? 'node')];
  while (program.length > 0 && Buffer.byteLength(program.join('') + place) > OWNER_MAX) {
    program.pop();
  }
  return (program.join('') + place).replace(UNPRINTABLE, '?');
}

/** @param {ClientOptions} options */
function readSettings(options) {
  checkKeys(options, KEYS);
  return {
    addresses: readAddresses(options),
    timeout: readTimeout(options),
    login: readLogin(options),
    tls: readTls(options),
    owner: defaultOwner(),
  };
}

module.exports = { parseAddress, readSettings };
