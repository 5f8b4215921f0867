import { useEffect } from 'preact/hooks';
import { hasSignOn, signOnRefusal } from '../api/client';
import { signIn } from '../api/session';
import { useTitle } from '../lib/hooks';
import { useStore } from '../lib/store';
import { Button } from '../ui/button';
import { Field, FormError, useSubmit } from '../ui/form';

function SingleSignOn() {
  const refusal = useStore(signOnRefusal);
  if (!useStore(hasSignOn)) return null;

  return (
    <>
      <FormError error={refusal} />
      <a class="button" href={`/oauth2/start?rd=${encodeURIComponent(`/${location.hash}`)}`}>
        Use single sign-on
      </a>
    </>
  );
}

export function SignInPage() {
  const { submit, busy, error } = useSubmit(({ key = '' }) => signIn(key));
  useTitle('Sign in');
  useEffect(() => document.querySelector('input')?.focus(), []);

  return (
    <main class="sign-in">
      <form class="card stack" onSubmit={submit}>
        <img src="/assets/logo.svg" alt="" />
        <div>
          <h1>Sign in to Hutch</h1>
          <p class="muted">Watch your agents, or take over.</p>
        </div>
        <SingleSignOn />
        <Field label="Key or token" name="key" type="password" placeholder="hutch_…" required />
        <FormError error={error} />
        <Button type="submit" look="primary" busy={busy}>
          Sign in
        </Button>
      </form>
      <p class="muted">
        No key? Ask an admin, or run <code>hutch key create console</code> on the server.
      </p>
    </main>
  );
}
