// Asks whether to revoke, and does it.

import { asApiError, call } from './api.js';
import { h, patch } from './dom.js';
import { duration, sentence } from './format.js';
import { label, who } from './widgets.js';

/**
 * It names the token that the admin saw, so that a holder who came meanwhile is left alone.
 * @param {string} name
 * @param {number | undefined} token
 * @param {boolean} now
 */
async function revoke(name, token, now) {
  try {
    const { free_in_ms } = await call('revoke', { name, token, now });
    if (free_in_ms === 0) return 'Revoked.';
    return `Revoked. The lease ends when its holder releases it, or within ${duration(free_in_ms)}.`;
  } catch (error) {
    if (asApiError(error).code !== 'LOST') throw error;
    return 'That lease had already ended, so nothing was revoked.';
  }
}

/**
 * @param {string} name
 * @param {import("./api.js").Holder | null} holder Null for all of them.
 * @param {AbortSignal} signal Closes the dialog.
 * @returns {Promise<string>} What came of it, or nothing if it was called off.
 */
export function confirmRevoke(name, holder, signal) {
  const atOnce = h('input', { type: 'checkbox' });
  const problem = h('p', { role: 'alert', class: 'problem' });
  const cancel = h('button', { autofocus: true }, 'Cancel');
  const confirm = h('button', { class: 'danger solid' }, 'Revoke');
  const victim = holder
    ? [h('b', {}, who(holder)), ', with token ', h('code', {}, String(holder.token)), ',']
    : h('b', {}, 'Every holder');
  const others = holder?.names?.filter((other) => other !== name) ?? [];
  const dialog = h(
    'dialog',
    { 'aria-labelledby': 'revoke-title' },
    h('h2', { id: 'revoke-title' }, 'Revoke ', label(name), '?'),
    h(
      'p',
      {},
      victim,
      ' will be told that the lease is lost',
      others.length > 0 && [', and with it ', label(others.join(', '))],
      '. The next in the queue gets the lock once it is released or has expired.',
    ),
    h(
      'label',
      { class: 'choice' },
      atOnce,
      h(
        'span',
        {},
        'Free it at once',
        h('small', {}, 'If the holder is still at work, two will be working at the same time.'),
      ),
    ),
    problem,
    h('footer', {}, cancel, confirm),
  );

  cancel.addEventListener('click', () => dialog.close());
  signal.addEventListener('abort', () => dialog.close());
  confirm.addEventListener('click', async () => {
    confirm.disabled = true;
    try {
      dialog.close(await revoke(name, holder?.token, atOnce.checked));
    } catch (error) {
      patch(problem, sentence(asApiError(error).message));
      confirm.disabled = false;
    }
  });
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener('close', () => {
      dialog.remove();
      resolve(dialog.returnValue);
    });
  });
}
