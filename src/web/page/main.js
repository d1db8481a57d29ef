// Finds out who the visitor is, and shows the view that the address names.

import { access, call, signOut } from './api.js';
import { banners } from './banner.js';
import { h, onAction, patch, region } from './dom.js';
import { sentence } from './format.js';
import { Health } from './health.js';
import { showLock } from './lock.js';
import { showLocks } from './locks.js';
import { showOverview } from './overview.js';
import { poll } from './poll.js';
import { showSignIn } from './signin.js';
import { badge, empty, label } from './widgets.js';

/** @typedef {import("./api.js").Caller} Caller */

/**
 * Fills `root` and keeps it up to date until `signal` aborts.
 * @callback View
 * @param {HTMLElement} root
 * @param {{parameters: URLSearchParams, caller: Caller, health: Health, signal: AbortSignal}} context
 * @returns {string} Its title.
 */

/** @type {Map<string, View>} */
const VIEWS = new Map([
  ['#/locks', showLocks],
  ['#/lock', showLock],
]);

// The first lasts while one visitor is signed in, and the second while one view is open.
let session = new AbortController();
let view = new AbortController();

/** Ends the view, and returns an empty root for the next. */
function nextRoot() {
  const root = h('div', { class: 'view' });
  view.abort();
  view = new AbortController();
  region('view').replaceChildren(root);
  return root;
}

/** Removes all that was shown to the last visitor. */
function endSession() {
  session.abort();
  session = new AbortController();
  for (const id of ['nav', 'account', 'banners', 'footer']) patch(region(id));
  document.title = 'Picket';
  return nextRoot();
}

/**
 * @param {Caller} caller
 * @param {Health} health
 */
function route(caller, health) {
  const [path] = location.hash.split('?');
  const parameters = new URLSearchParams(location.hash.slice(path.length));
  const show = VIEWS.get(path) ?? showOverview;
  const root = nextRoot();
  patch(
    region('nav'),
    h('a', { href: '#/', 'aria-current': show === showOverview && 'page' }, 'Overview'),
    h('a', { href: '#/locks', 'aria-current': show !== showOverview && 'page' }, 'Locks'),
  );
  document.title = `Picket: ${show(root, { parameters, caller, health, signal: view.signal })}`;
}

/** @param {Caller} caller */
function accountControls({ user, admin, has_users }) {
  if (user === '') return has_users && h('button', { 'data-action': 'sign-in' }, 'Sign in');
  return [
    label(user),
    admin && badge('info', 'admin'),
    h('button', { 'data-action': 'sign-out' }, 'Sign out'),
  ];
}

/**
 * @param {Caller} caller
 * @param {Health} health
 */
function footer({ prefixes }, { own }) {
  const scope = prefixes.map((prefix, index) => [index > 0 && ', ', h('code', {}, label(prefix))]);
  return [
    own &&
      h(
        'span',
        {},
        `Picket ${own.version} · namespace `,
        label(own.namespace),
        ` · this daemon is ${own.role === 'leader' ? 'the leader' : 'a standby'}`,
      ),
    prefixes.length > 0 && h('span', {}, 'You see only names that start with ', scope),
  ];
}

/** @param {Caller} caller */
function beginSession(caller) {
  endSession();
  const { signal } = session;
  const health = new Health(signal);
  const onChange = () => {
    patch(region('banners'), banners(health));
    patch(region('footer'), footer(caller, health));
  };
  const onNavigation = () => {
    route(caller, health);
    region('view').focus({ preventScroll: true });
    scrollTo(0, 0);
  };
  /** @param {KeyboardEvent} event */
  const onKey = (event) => {
    if (event.key !== '/' || event.target instanceof HTMLInputElement) return;
    event.preventDefault();
    if (!location.hash.startsWith('#/locks')) history.pushState(null, '', '#/locks');
    route(caller, health);
    region('view').querySelector('input')?.select();
  };

  health.addEventListener('change', onChange, { signal });
  addEventListener('hashchange', onNavigation, { signal });
  addEventListener('keydown', onKey, { signal });
  access.addEventListener('refused', askToSignIn, { signal });
  patch(region('account'), accountControls(caller));
  route(caller, health);
}

function askToSignIn() {
  const reason = signOut() ? 'The daemon no longer takes your user or secret.' : '';
  showSignIn(endSession(), { reason }, start);
}

function start() {
  const root = endSession();
  const { signal } = session;
  access.addEventListener('refused', askToSignIn, { signal });
  poll(async () => beginSession(await call('auth')), {
    signal,
    whileHidden: true,
    failed: (error) => patch(root, empty(sentence(error.message))),
  });
}

onAction(region('account'), 'sign-in', () => showSignIn(endSession(), { isOptional: true }, start));
onAction(region('account'), 'sign-out', () => {
  signOut();
  start();
});
start();
