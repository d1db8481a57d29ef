/// <reference lib="esnext.disposable" />

/** What is not given comes from PICKET_SERVER and the other variables of picket(1). */
export interface ClientOptions {
  /** `host:port`, `[::1]:port` or `unix:/path`, as an array or separated by commas. */
  servers?: string | readonly string[];
  /** Milliseconds that a call tries for an answer, apart from its wait. The default is 5000. */
  timeout?: number;
  user?: string;
  secret?: string;
  secretFile?: string;
  /** Implied by the files below. Without `caFile`, Node's authorities are trusted. */
  tls?: boolean;
  caFile?: string;
  certFile?: string;
  keyFile?: string;
}

/** Durations are in milliseconds. */
export interface LockOptions {
  /** The length of the lease. The default is the daemon's. */
  ttl?: number;
  /** How long to queue. The default is for ever. */
  wait?: number;
  /** Ends the wait, with the signal's reason. It does nothing once the lock is granted. */
  signal?: AbortSignal;
  mode?: 'exclusive' | 'shared';
  /** A semaphore with this many slots. */
  limit?: number;
  /** A label for people. The default is PROGRAM@HOST:PID. */
  owner?: string;
  /** Renew until the release, which is the default. Without it, the lease is a fixed one. */
  watchdog?: boolean;
  /** These four are as in picket-protocol(7). */
  keep?: number;
  maxHold?: number;
  minHold?: number;
  pin?: number;
  /** The locks that stay held while this waits. The default is those of the enclosing callbacks. */
  holding?: readonly Lock[];
}

export interface RenewOptions {
  /** The lease lasts at least this long from now. */
  ttl?: number;
  owner?: string;
  /** 0 unpins. */
  pin?: number;
}

export interface Lock extends AsyncDisposable {
  readonly name: string;
  /** The fencing token, for the store to check. It is a safe integer. */
  readonly token: number;
  /** On a semaphore, from 0 to its limit less one. */
  readonly slot: number | undefined;
  /** Aborts when the lock is lost. Its reason is a PicketError with the code `LOST`. */
  readonly signal: AbortSignal;
  /** Does no I/O, and is right even while the event loop is blocked. */
  readonly held: boolean;
  /** The `performance.now()` before which the lease cannot run out. */
  readonly deadline: number;
  renew(options?: RenewOptions): Promise<void>;
  /** Rejects if the lock was lost. An outage is no error: the client goes on trying. */
  release(): Promise<void>;
  /**
   * Stops renewing, and leaves the lease to its TTL or its pin, even when a callback ends. Throws
   * `LOST` if the lock was not held until now.
   */
  detach(): void;
}

/** picket-protocol(7) lists the other keys. */
export interface Party {
  owner: string;
  kind: 'exclusive' | 'shared' | 'semaphore';
  [key: string]: unknown;
}

export interface Status {
  name: string;
  holders: (Party & { token: number })[];
  waiters: Party[];
  holder_count: number;
  waiter_count: number;
}

/** One name, or several to take all or nothing. */
export type Names = string | readonly string[];

/** One connection, which the first request opens. An idle client keeps no process alive. */
export class Client implements AsyncDisposable {
  constructor(options?: string | ClientOptions);

  /**
   * Runs `callback` under the lock, and gives its result. Rejects with `BUSY` if the wait ends
   * first, and with `LOST` if the lock was lost before the callback ended.
   */
  request<T>(names: Names, callback: (lock: Lock) => T): Promise<Awaited<T>>;
  request<T>(
    names: Names,
    options: (LockOptions & { ifAvailable?: false }) | undefined,
    callback: (lock: Lock) => T,
  ): Promise<Awaited<T>>;
  /** With `ifAvailable` it does not wait, and a busy lock gives the callback null. */
  request<T>(
    names: Names,
    options: LockOptions & { ifAvailable: boolean },
    callback: (lock: Lock | null) => T,
  ): Promise<Awaited<T>>;

  /** Takes a lock that the caller must release. */
  acquire(names: Names, options?: LockOptions): Promise<Lock>;

  /** Releases a lease that was detached, here or elsewhere. */
  release(name: string, token: number): Promise<void>;

  status(name: string): Promise<Status>;

  /** The status now, and after each change of holders. A slow reader gets the latest. */
  watch(name: string, options?: { signal?: AbortSignal }): AsyncGenerator<Status, void>;

  /** Ends waits, releases the locks that remain, and gives that up to a second. */
  close(): Promise<void>;
  [Symbol.asyncDispose](): Promise<void>;
}

export type ErrorCode =
  /** Others held the lock for the whole wait. */
  | 'BUSY'
  /** The wait could never end. Release what you hold, and try again. */
  | 'DEADLOCK'
  /** The lease has ended, or can no longer be counted on. */
  | 'LOST'
  /** No daemon served in time. */
  | 'UNAVAILABLE'
  /** Wrong credentials, no permission, or a refused certificate. */
  | 'DENIED'
  /** A bad name, option, address or file, or daemons of different stores. */
  | 'INVALID'
  /** The name is in use as another kind of lock. */
  | 'CONFLICT'
  /** Past one of the daemon's limits. */
  | 'LIMIT'
  /** The client is closed. */
  | 'CLOSED';

export class PicketError extends Error {
  constructor(code: ErrorCode, message: string);
  readonly code: ErrorCode;
  /** `LOST`: "deadline", "unknown", or the daemon's reason. */
  readonly reason?: string;
  /** `BUSY` and `DEADLOCK`: a holder's label, what remained of its lease, and the queue's length. */
  readonly owner?: string;
  readonly ttl?: number;
  readonly waiters?: number;
  /** `DEADLOCK`: such as "a -> b -> a". */
  readonly cycle?: string;
}
