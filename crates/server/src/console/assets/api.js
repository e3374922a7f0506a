// The way to the server.

/** The console's own address, whatever prefix it is served under. */
export const ROOT = new URL("../", import.meta.url);

/** Says `signed-out`, `offline` and `online`. */
export const connection = new EventTarget();

let csrfToken = "none";
let clockOffset = 0;

export class Refusal extends Error {
  /** @param {number} status 0 if no answer came. @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {string} token */
export function useCsrfToken(token) {
  csrfToken = token;
}

/** The server's time in milliseconds, even if this machine's clock is wrong. */
export function now() {
  return Date.now() + clockOffset;
}

/**
 * An address beneath the console.
 *
 * @param {string[]} path
 * @param {Record<string, string | null | undefined>} query Empty values are left out.
 */
export function address(path, query = {}) {
  const url = new URL(path.map(encodeURIComponent).join("/"), ROOT);
  for (const [name, value] of Object.entries(query)) if (value) url.searchParams.set(name, value);
  return url.pathname + url.search;
}

/**
 * Reads JSON so that every number is written again with the digits that it came with.
 *
 * @param {string} text
 */
export function parse(text) {
  /** @type {(key: string, value: unknown, context?: {source: string}) => unknown} */
  const exact = (_, value, context) =>
    typeof value === "number" && context && String(value) !== context.source
      ? JSON.rawJSON(context.source)
      : value;
  return JSON.parse(text, exact);
}

/** @param {string} url @param {RequestInit} init */
export async function request(url, init = {}) {
  const headers = { "content-type": "application/json", "x-csrf-token": csrfToken };
  const response = await fetch(url, { ...init, headers }).catch((error) => {
    throw init.signal?.aborted ? error : new Refusal(0, "the server cannot be reached");
  });
  // The header has whole seconds, so a small difference is only noise.
  const offset = Date.parse(response.headers.get("date") ?? "") - Date.now();
  clockOffset = Math.abs(offset) > 3000 ? offset : 0;
  if (response.ok) return response;
  if (response.status === 401 && url.startsWith(address(["admin"]))) {
    connection.dispatchEvent(new Event("signed-out"));
  }
  const body = await response.json().catch(() => null);
  const message = body?.error?.message ?? `the server answered ${response.status}`;
  throw new Refusal(response.status, message);
}

/**
 * Reads from the admin API.
 *
 * @param {string[]} path
 * @param {Record<string, string | null | undefined>} [query]
 * @param {AbortSignal} [signal]
 */
export async function get(path, query, signal) {
  const response = await request(address(["admin", ...path], query), { signal });
  return parse(await response.text());
}

/** @param {string[]} path @param {object} body */
export async function post(path, body = {}) {
  const init = { method: "POST", body: JSON.stringify(body) };
  return parse(await (await request(address(["admin", ...path]), init)).text());
}

/**
 * Runs `read` again and again. Asking sees what any node of a cluster has stored, passes every
 * proxy, and holds no connection. It rests in a hidden tab, and for three times as long as a slow
 * read took.
 *
 * @param {AbortSignal} signal
 * @param {() => Promise<number>} read Gives the milliseconds until the next read, or `Infinity`.
 * @param {(refusal: Refusal) => void} refused Gets what asking again would not mend.
 * @returns {() => void} Makes the next read come at once.
 */
export function live(signal, read, refused) {
  let isDue = false;
  let wake = () => {};
  const poke = () => {
    isDue = true;
    wake();
  };
  const once = async () => {
    try {
      const pause = await read();
      connection.dispatchEvent(new Event("online"));
      return pause;
    } catch (error) {
      if (signal.aborted) return Infinity;
      if (error instanceof Refusal && error.status >= 400 && error.status < 500) {
        refused(error);
        return Infinity;
      }
      if (!(error instanceof Refusal)) reportError(error);
      connection.dispatchEvent(new Event("offline"));
      return 2000;
    }
  };
  document.addEventListener("visibilitychange", () => document.hidden || poke(), { signal });
  signal.addEventListener("abort", poke);
  (async () => {
    // So that `read` may use what its caller sets up next.
    await null;
    while (!signal.aborted) {
      isDue = false;
      const started = performance.now();
      const pause = Math.max(await once(), 3 * (performance.now() - started));
      if (isDue) continue;
      await new Promise((resolve) => {
        wake = () => resolve(null);
        if (pause < Infinity && !document.hidden) setTimeout(wake, pause);
      });
    }
  })();
  return poke;
}

/**
 * Keeps a task's story current, until nothing in it can change.
 *
 * @param {string} id @param {AbortSignal} signal
 * @param {(story: Story) => void} changed @param {(refusal: Refusal) => void} refused
 */
export function follow(id, signal, changed, refused) {
  /** @type {Story | undefined} */
  let known;
  /** @type {(activity: Activity) => boolean} */
  const isOpen = (activity) => !activity.ended_at || (activity.children ?? []).some(isOpen);
  const read = async () => {
    /** @type {Story | null} */
    const story = await get(["tasks", id, "story"], { unless: known?.revision }, signal);
    if (story) changed((known = story));
    if (!known || !isOpen(known.timeline)) return Infinity;
    return known.timeline.standing === "running" ? 400 : 1000;
  };
  return live(signal, read, refused);
}
