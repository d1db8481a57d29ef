// The form for a user and a secret.

import { asApiError, signIn } from './api.js';
import { h, onAction, patch } from './dom.js';
import { sentence } from './format.js';

/**
 * @param {HTMLElement} root
 * @param {{reason?: string, isOptional?: boolean}} occasion
 * @param {() => void} done
 */
export function showSignIn(root, { reason, isOptional }, done) {
  const user = h('input', { autocomplete: 'username', autocapitalize: 'off', required: true });
  const secret = h('input', { type: 'password', autocomplete: 'current-password', required: true });
  const problem = h('p', { role: 'alert', class: 'problem' }, reason);
  const form = h(
    'form',
    { class: 'card sign-in' },
    h('h1', {}, 'Sign in'),
    h('p', { class: 'muted' }, "As one of the users in the daemon's settings."),
    h('label', {}, 'User', user),
    h('label', {}, 'Secret', secret),
    problem,
    h('button', { class: 'solid' }, 'Sign in'),
    isOptional && h('button', { type: 'button', 'data-action': 'cancel' }, 'Cancel'),
  );

  form.addEventListener('submit', async (event) => {
    event.preventDefault();
    patch(problem);
    try {
      await signIn(user.value.trim(), secret.value);
      done();
    } catch (error) {
      patch(problem, sentence(asApiError(error).message));
      secret.select();
    }
  });
  onAction(form, 'cancel', done);
  root.append(form);
  user.focus();
}
