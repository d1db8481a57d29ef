// The page, as an engineer on call uses it. The locks are taken and checked on the lock port.

import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { after, before, test } from 'node:test';
import { inspect, launchBrowser, Stage, until } from './stage.mjs';

let browser;
before(async () => (browser = await launchBrowser()));
after(() => browser?.close());

async function serving(context, settings) {
  const stage = new Stage(context, browser);
  const redis = await stage.redis();
  const daemon = await stage.daemon(settings);
  return { stage, redis, daemon, ask: stage.client(daemon) };
}

async function acquire(ask, words) {
  const reply = await ask(`ACQUIRE ${words} ttl=10m`);
  assert.match(reply, /^OK /);
  return reply.split(' ')[1];
}

async function report(ask, request) {
  const reply = await ask(request);
  return reply.startsWith('OK {') ? JSON.parse(reply.slice(3)) : {};
}

/** Returns once the request is in the queue. */
async function enqueue({ stage, daemon, ask }, name, options) {
  const waiters = async () => (await report(ask, `STATUS ${name}`)).waiter_count;
  const before = await waiters();
  const reply = stage.client(daemon)(`ACQUIRE ${name} ttl=10m wait=forever ${options}`);
  await until(async () => (await waiters()) > before);
  return { reply };
}

const card = (page, name) => page.getByRole('region', { name, exact: true });
const rows = (page, name) => card(page, name).locator('tbody tr');
const shows = (place, text) => place.getByText(text).first().waitFor();
const banner = (page, title) => page.locator('.banner', { hasText: title });

test('each view says so when there is nothing to show', async (context) => {
  const { stage, daemon } = await serving(context);
  const page = await stage.open(daemon.url);

  await shows(card(page, 'State'), 'Serving');
  await shows(card(page, 'Oldest holders'), 'No lock is held');
  await shows(card(page, 'Redis'), 'Memory');
  await inspect(page, 'overview-empty');
  await page.getByRole('link', { name: 'Locks' }).click();
  await shows(card(page, 'Locks'), 'No lock is held');
  await inspect(page, 'locks-empty');
  await page.getByRole('searchbox').fill('unheard of');
  await page.getByRole('link', { name: 'See the history' }).click();
  await shows(card(page, 'Holders'), 'Nobody holds this lock');
  await inspect(page, 'lock-empty');
});

test('a stuck lock is found, followed to its cause, and revoked', async (context) => {
  const scene = await serving(context);
  const { stage, daemon, ask } = scene;
  const page = await stage.open(daemon.url);

  await shows(card(page, 'State'), 'Serving');
  await ask('ACQUIRE orders:export ttl=300ms owner=export-2');
  await ask(`RELEASE orders:export ${await acquire(ask, 'orders:export wait=5s owner=export-1')}`);
  const culprit = await acquire(ask, 'db:migration owner=deploy-4411');
  const stuck = await acquire(ask, 'orders:export owner=export-3 and=orders:archive');
  await acquire(ask, 'gpu limit=4 owner=trainer-1');
  const middle = await enqueue(scene, 'db:migration', `owner=export-3 holding=${stuck}`);
  await enqueue(scene, 'orders:export', 'owner=billing-1');
  await enqueue(scene, 'orders:export', 'owner=billing-2 shared=yes');

  await shows(rows(page, 'Contended locks').filter({ hasText: 'orders:export' }), '2 waiters');
  await shows(rows(page, 'Oldest holders').first(), 'deploy-4411');
  await shows(card(page, 'Waiting'), /^3$/);
  await shows(card(page, 'Losses').locator('b'), /^1$/);
  for (const title of ['Grants', 'Waits'])
    await card(page, title)
      .getByRole('img', { name: /^At most (?!0 )/ })
      .waitFor();
  await inspect(page, 'overview');
  await card(page, 'Contended locks').getByRole('link', { name: 'orders:export' }).click();
  await shows(rows(page, 'Holders'), stuck);
  await shows(rows(page, 'Queue').nth(0), 'billing-1');
  await shows(rows(page, 'Queue').nth(1), 'billing-2');
  await shows(card(page, 'History').locator('li', { hasText: 'export-2' }), 'expired');
  await shows(card(page, 'What the holders wait for'), 'deploy-4411');
  await inspect(page, 'lock');
  await card(page, 'What the holders wait for').getByRole('link').click();
  await shows(rows(page, 'Holders'), culprit);

  await page.getByRole('button', { name: 'Revoke…' }).click();
  await page.getByRole('button', { name: 'Cancel' }).click();
  assert.match(await ask(`CHECK db:migration ${culprit}`), /^OK /);

  await page.getByRole('button', { name: 'Revoke…' }).click();
  await shows(page.getByRole('dialog'), culprit);
  await page.getByLabel('Free it at once').check();
  await inspect(page, 'revoke');
  await page.getByRole('button', { name: 'Revoke', exact: true }).click();
  assert.match(await middle.reply, /^OK /);
  assert.equal(await ask(`CHECK db:migration ${culprit}`), 'LOST reason=revoked');
  await shows(rows(page, 'Holders'), 'export-3');
  await shows(card(page, 'History').locator('li', { hasText: 'deploy-4411' }), 'revoked');
  await inspect(page, 'revoked');
});

test('a keyboard is enough, and a revocation spares the next holder', async (context) => {
  const { stage, daemon, ask } = await serving(context);
  const first = await acquire(ask, 'backup owner=first');
  const page = await stage.open(daemon.url);
  const focused = () => page.evaluate(() => document.activeElement.textContent);

  await shows(card(page, 'State'), 'Serving');
  await page.keyboard.press('/');
  await page.keyboard.type('back');
  await until(() => page.url().endsWith('q=back'));
  await shows(rows(page, 'Locks'), 'first');
  await page.keyboard.press('Tab');
  await page.keyboard.press('Enter');
  await shows(rows(page, 'Holders'), first);
  await page.keyboard.press('Tab');
  await page.keyboard.press('Tab');

  const row = await rows(page, 'Holders').innerText();
  await until(async () => (await rows(page, 'Holders').innerText()) !== row);
  assert.equal(await focused(), 'Revoke…');
  await page.keyboard.press('Enter');
  assert.equal(await focused(), 'Cancel');

  await ask(`RELEASE backup ${first}`);
  const second = await acquire(ask, 'backup owner=second');
  await page.keyboard.press('Tab');
  await page.keyboard.press('Enter');
  await shows(page.getByRole('status'), 'already ended');
  assert.match(await ask(`CHECK backup ${second}`), /^OK /);
});

test('a lock that only its minimum hold keeps says so, and can be freed', async (context) => {
  const { stage, daemon, ask } = await serving(context);
  await ask(`RELEASE nightly ${await acquire(ask, 'nightly owner=cron min_hold=1h')}`);
  const page = await stage.open(`${daemon.url}#/lock?name=nightly`);

  await shows(rows(page, 'Holders'), 'minimum hold');
  await page.getByRole('button', { name: 'Revoke…' }).click();
  await page.getByRole('dialog').getByRole('button', { name: 'Revoke' }).click();
  await shows(card(page, 'Holders'), 'Nobody holds this lock');
});

test('a search covers a table of many pages, and shows a part of it', async (context) => {
  const { stage, daemon, ask } = await serving(context);
  const oldest = await acquire(ask, 'stock:oldest owner=forgotten');
  await Promise.all(
    Array.from({ length: 20000 }, (_, i) => acquire(ask, `stock:${i} owner=checkout-${i % 9}`)),
  );
  const page = await stage.open(`${daemon.url}#/locks`);

  await page.getByRole('button', { name: 'Show more' }).waitFor();
  assert.ok((await rows(page, 'Locks').count()) < 120);
  await page.getByRole('button', { name: 'Show more' }).click();
  await until(async () => (await rows(page, 'Locks').count()) >= 200);

  await page.getByRole('searchbox').fill('777');
  await shows(page.getByRole('search'), /^38 locks$/);
  await page.getByRole('searchbox').fill('stock:1234');
  await shows(page.getByRole('search'), /^11 locks$/);
  assert.equal(await rows(page, 'Locks').getByRole('link').first().innerText(), 'stock:1234');
  await inspect(page, 'locks');

  await page.getByRole('link', { name: 'Overview' }).click();
  await rows(page, 'Oldest holders').first().getByRole('link', { name: 'stock:oldest' }).click();
  await shows(rows(page, 'Holders'), oldest);
});

test('a takeover, an outage and a grace period each get a banner', async (context) => {
  const { stage, redis, daemon: leader, ask } = await serving(context);
  await acquire(ask, 'report owner=cron');
  const standby = await stage.daemon();
  const page = await stage.open(standby.url);
  const member = (daemon) => rows(page, 'Members').filter({ hasText: daemon.settings.listen });

  await shows(member(standby), /^ready$/);
  await shows(member(leader), 'leader');
  await leader.kill();
  await shows(banner(page, 'A new leader'), standby.settings.listen);
  await shows(member(standby), 'leader');
  await shows(card(page, 'State'), 'Serving');
  await shows(rows(page, 'Oldest holders'), 'cron');
  await inspect(page, 'takeover');

  await redis.kill();
  await shows(banner(page, 'Outage').locator('dd').first(), /redis/i);
  await shows(card(page, 'Redis'), 'down');
  await inspect(page, 'outage');

  await standby.kill();
  await banner(page, 'This daemon does not answer').waitFor();
  await stage.redis();
  const restarted = await stage.daemon(standby.settings);
  await shows(banner(page, 'Grace period'), /^\d+m \d+s left$/);
  await shows(banner(page, 'Grace period'), 'Redis may have lost leases');
  await shows(banner(page, 'Grace period'), 'picket resume --force');
  await inspect(page, 'grace');

  assert.equal(await stage.client(restarted)('RESUME'), 'OK');
  await banner(page, 'Grace period').waitFor({ state: 'detached' });
  await shows(card(page, 'State'), 'Serving');
});

test('users sign in, and see only their prefixes', async (context) => {
  const stage = new Stage(context, browser);
  await stage.redis();
  const daemon = await stage.daemon({
    users: [
      {
        name: 'shop',
        secret_file: stage.secretFile('shöp-0123456789abcdef'),
        prefixes: ['stock:'],
      },
      { name: 'ops', secret_file: stage.secretFile('ops-0123456789abcdef'), admin: true },
    ],
  });
  const ask = stage.client(daemon);
  await ask('AUTH ops ops-0123456789abcdef');
  await acquire(ask, 'stock:1');
  await acquire(ask, 'payroll');
  const page = await stage.open(`${daemon.url}#/locks`);
  const signIn = async (user, secret) => {
    await page.getByLabel('User').fill(user);
    await page.getByLabel('Secret').fill(secret);
    await page.keyboard.press('Enter');
  };

  await signIn('shop', 'a guess');
  await shows(page.getByRole('alert'), 'Wrong user or secret');
  await inspect(page, 'sign-in');
  await signIn('shop', 'shöp-0123456789abcdef');
  await shows(page.getByRole('search'), /^1 lock$/);
  await page.reload();
  await page.getByRole('link', { name: 'stock:1' }).click();
  await rows(page, 'Holders').waitFor();
  assert.equal(await page.getByRole('button', { name: 'Revoke' }).count(), 0);
  await inspect(page, 'user');
  await page.goto(`${daemon.url}#/lock?name=payroll`);
  await shows(page, 'outside the prefixes');

  await page.getByRole('button', { name: 'Sign out' }).click();
  await signIn('ops', 'ops-0123456789abcdef');
  await page.getByRole('button', { name: 'Revoke…' }).waitFor();
  await page.getByRole('button', { name: 'Sign out' }).click();
  await page.reload();
  await page.getByLabel('Secret').waitFor();
});

test('names and owners stay text', async (context) => {
  const scene = await serving(context);
  const name = `<img src=x onerror=alert(1)>  a+b&c=%41#?/..\u202e${'é'.repeat(200)}`;
  const owner = "</td><script>alert(2)</script><b id='injected'>";
  await acquire(scene.ask, `"${name}" owner="${owner}"`);
  await enqueue(scene, `"${name}"`, `owner="${owner}"`);
  const page = await scene.stage.open(scene.daemon.url);
  const expectText = async (view, ...places) => {
    for (const [place, text] of places)
      assert.equal(
        await place.locator('bdi').first().textContent(),
        text.replace('\u202e', '\\u202e'),
      );
    assert.equal(await page.locator('main img, dialog img, body script, #injected').count(), 0);
    await inspect(page, view);
  };

  await expectText('text-overview', [rows(page, 'Oldest holders'), name]);
  await page.getByRole('link', { name: 'Locks' }).click();
  await expectText('text-locks', [rows(page, 'Locks'), name]);
  await rows(page, 'Locks').getByRole('link').click();
  await expectText(
    'text-lock',
    ...['Holders', 'Queue', 'History'].map((title) => [card(page, title), owner]),
    [page.locator('h1'), name],
  );
  await page.getByRole('button', { name: 'Revoke…' }).click();
  await expectText('text-revoke', [page.getByRole('dialog'), name]);
});

/** Opens a page of some other site, whose server then gives up its port. */
async function visitOtherSite(context, host) {
  const site = createServer((request, response) => response.end('<!doctype html><body>'));
  await once(site.listen(0, '127.0.0.1'), 'listening');
  const { port } = site.address();
  const page = await browser.newPage();
  context.after(() => page.close());
  await page.goto(`http://${host}:${port}/`);
  site.close();
  site.closeAllConnections();
  return { page, port };
}

// The daemon's own host with another port is the nearest that another site can be.
test('another site can neither use the API nor frame the page', async (context) => {
  const { daemon, ask } = await serving(context);
  const token = await acquire(ask, 'victim');
  const { page } = await visitOtherSite(context, '127.0.0.1');

  const couldRead = await page.evaluate(async (url) => {
    const blind = { method: 'POST', mode: 'no-cors', body: '{"name": "victim"}' };
    await fetch(`${url}v1/revoke`, blind).catch(() => {});
    const frame = Object.assign(document.createElement('iframe'), { src: url });
    await new Promise((resolve) => (document.body.appendChild(frame).onload = resolve));
    return fetch(`${url}v1/list`).then(Boolean, () => false);
  }, daemon.url);
  assert.equal(couldRead, false);
  assert.equal(await page.frames()[1].locator('#view').count(), 0);
  assert.match(await ask(`CHECK victim ${token}`), /^OK /);
});

test('a site whose name comes to lead to the daemon is refused', async (context) => {
  const { page, port } = await visitOtherSite(context, 'rebound.test');
  await serving(context, { web: `127.0.0.1:${port}` });

  const statuses = await page.evaluate(async () => {
    const replies = [fetch('/v1/list'), fetch('/v1/acquire?name=a', { method: 'POST' })];
    return (await Promise.all(replies)).map((reply) => reply.status);
  });
  assert.deepEqual(statuses, [403, 403]);
});
