// What the server lets a user do to a sandbox, so that the console offers nothing else.
import type { Sandbox, Session } from '../api/types';

export const owns = (me: Session, sandbox: Sandbox): boolean => sandbox.user === me.user;

export const mayManage = (me: Session, sandbox: Sandbox): boolean =>
  owns(me, sandbox) || me.role !== 'member';

export const mayEnter = (me: Session, sandbox: Sandbox): boolean =>
  owns(me, sandbox) || Boolean(sandbox.sharedWith?.includes(me.user));
