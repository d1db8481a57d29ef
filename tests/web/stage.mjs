// Real daemons, a real Redis and Chromium, for the tests of the page.

import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { chromium } from 'playwright-core';

const PATIENCE_MS = 30000;
const PICKETD = join(process.env.BUILD ?? 'build', 'picketd');

const WIDE = { width: 1280, height: 800 };
const NARROW = { width: 360, height: 740 };

function findOnPath(...programs) {
  const script = 'for program; do command -v "$program" && exit; done; echo "no $1" >&2; exit 1';
  return execFileSync('sh', ['-c', script, 'sh', ...programs], { encoding: 'utf8' }).trim();
}

/** Returns the first answer of `ask` that is true. */
export async function until(ask) {
  for (const start = Date.now(); ; await sleep(50)) {
    const answer = await ask();
    if (answer) return answer;
    assert.ok(Date.now() - start < PATIENCE_MS, `waited in vain for ${ask}`);
  }
}

export function launchBrowser() {
  return chromium.launch({
    executablePath: findOnPath('chromium', 'chromium-browser'),
    args: [
      '--disable-gpu',
      '--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
    ],
  });
}

/** What one test starts. It is all gone when the test ends. */
export class Stage {
  #directory = mkdtempSync(join(tmpdir(), 'picket-page-'));
  #cleanups = [];
  #complaints = [];
  #daemons = 0;

  constructor(test, browser) {
    this.browser = browser;
    test.after(async () => {
      for (const cleanup of this.#cleanups.reverse()) await cleanup();
      rmSync(this.#directory, { recursive: true, maxRetries: 5 });
      assert.deepEqual(this.#complaints, []);
    });
  }

  #start(program, args, options) {
    const child = spawn(program, args, { stdio: ['ignore', 'pipe', 'pipe'], ...options });
    const exited = once(child, 'exit');
    const process = { log: '', kill: () => (child.kill('SIGKILL'), exited), child };
    for (const stream of [child.stdout, child.stderr])
      stream.on('data', (bytes) => (process.log += bytes));
    this.#cleanups.push(process.kill);
    return process;
  }

  /** It starts empty each time. */
  async redis() {
    const program = process.env.PICKET_TEST_REDIS ?? findOnPath('redis-server', 'redis-check-rdb');
    const args = ['--port', '0', '--save', '', '--unixsocket', join(this.#directory, 'redis')];
    const redis = this.#start(program, args, { argv0: 'redis-server', cwd: this.#directory });
    await until(() => /ready to accept connections/i.test(redis.log));
    return redis;
  }

  secretFile(secret) {
    const path = join(this.#directory, `${secret}.secret`);
    writeFileSync(path, secret, { mode: 0o600 });
    return path;
  }

  /** `settings` may be those of an earlier daemon, for a restart. */
  async daemon(settings = {}) {
    settings = {
      listen: '127.0.0.1:0',
      web: '127.0.0.1:0',
      state_dir: join(this.#directory, `daemon${++this.#daemons}`),
      redis: { url: `unix://${join(this.#directory, 'redis')}` },
      lease: { max_ttl: '10m' },
      ...settings,
    };
    writeFileSync(`${settings.state_dir}.yaml`, JSON.stringify(settings));
    const daemon = this.#start(PICKETD, ['-c', `${settings.state_dir}.yaml`]);
    const [, listen] = await until(() => {
      assert.equal(daemon.child.exitCode, null, daemon.log);
      return /listening on (\S+)/.exec(daemon.log);
    });
    const [, web] = /HTTP API on http:\/\/([\d.:]+)/.exec(daemon.log);
    return Object.assign(daemon, { url: `http://${web}/`, settings: { ...settings, listen, web } });
  }

  /** A connection to the lock port, as a function from a request to its reply. */
  client(daemon) {
    const [host, port] = daemon.settings.listen.split(':');
    const socket = connect(Number(port), host).on('error', () => {});
    const pending = [];
    createInterface(socket)
      .on('line', (line) => pending.shift()(line))
      .on('error', () => {});
    this.#cleanups.push(() => socket.destroy());
    return (request) => {
      socket.write(`${request}\n`);
      return new Promise((resolve) => pending.push(resolve));
    };
  }

  /** A script error, a breach of the page's policy or a request to elsewhere fails the test. */
  async open(url) {
    const context = await this.browser.newContext({ viewport: WIDE });
    const page = await context.newPage();
    this.#cleanups.push(() => context.close());
    page.setDefaultTimeout(PATIENCE_MS);
    page.on('pageerror', (error) => this.#complaints.push(error.stack));
    page.on('console', (message) => {
      if (/Content Security Policy/i.test(message.text())) this.#complaints.push(message.text());
    });
    page.on('request', (request) => {
      if (new URL(request.url()).host !== new URL(url).host) this.#complaints.push(request.url());
    });
    await page.goto(url);
    return page;
  }
}

/** The view must fit a desk and a phone. With SCREENSHOTS=DIRECTORY, it is saved in four forms. */
export async function inspect(page, name) {
  for (const [size, viewport] of Object.entries({ narrow: NARROW, wide: WIDE })) {
    await page.setViewportSize(viewport);
    const width = await page.evaluate(() => document.documentElement.scrollWidth);
    assert.ok(width <= viewport.width, `${name} is ${width} pixels across in a ${size} window`);
    for (const colorScheme of process.env.SCREENSHOTS ? ['dark', 'light'] : []) {
      const path = join(process.env.SCREENSHOTS, `${name}-${size}-${colorScheme}.png`);
      await page.emulateMedia({ colorScheme });
      await page.screenshot({ path, fullPage: true, caret: 'initial' });
    }
  }
}
