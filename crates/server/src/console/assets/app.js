// Finds out who is signed in, and shows the page that the address names.

import { ROOT, address, connection, request, useCsrfToken } from "./api.js";
import { fill } from "./dom.js";
import { sentence } from "./format.js";
import { frame } from "./frame.js";
import { inboxPage } from "./inbox.js";
import { itemPage } from "./item.js";
import { mapPage } from "./map.js";
import { signIn, signInPage } from "./sign-in.js";
import { taskPage } from "./task.js";
import { tasksPage } from "./tasks.js";
import { tryPage } from "./try.js";
import { button, empty, linkButton } from "./widgets.js";

/**
 * For each section its own page, and that of one thing in it.
 *
 * @type {Record<string, ((visit: Visit) => void)[]>}
 */
const PAGES = {
  inbox: [inboxPage, itemPage],
  tasks: [tasksPage, taskPage],
  map: [mapPage, mapPage],
  try: [tryPage, tryPage],
};

function place() {
  const [section = "", id = ""] = location.pathname.slice(ROOT.pathname.length).split("/");
  return { section, id: decodeURIComponent(id) };
}

/** @param {Visit} visit */
function operatorOnly({ main }) {
  const text =
    "Tasks, the map and trying agents need the operator's sign-in. Your items are in the inbox.";
  const back = linkButton(["inbox"], "", "Go to the inbox");
  fill(main, empty("lock", "This page is the operator's", text, back));
}

/** The address in the console that a click would lead to. @param {MouseEvent} event */
function destination(event) {
  const anchor = event.target instanceof Element ? event.target.closest("a") : null;
  const isPlain = !(
    event.button ||
    event.ctrlKey ||
    event.metaKey ||
    event.shiftKey ||
    event.altKey
  );
  const isOurs = anchor?.href.startsWith(ROOT.href) && !anchor.matches("[download], [target]");
  return isPlain && isOurs ? anchor?.href : undefined;
}

/** @param {Session} session */
function run(session) {
  useCsrfToken(session.csrf_token);
  const ended = new AbortController();
  const listening = { signal: ended.signal };
  const open = frame(session, ended.signal);
  let left = new AbortController();
  const route = () => {
    left.abort();
    left = new AbortController();
    if (!Object.hasOwn(PAGES, place().section)) {
      history.replaceState(null, "", address([session.is_operator ? "tasks" : "inbox"]));
    }
    const { section, id } = place();
    const page =
      session.is_operator || section === "inbox" ? PAGES[section][id ? 1 : 0] : operatorOnly;
    const main = open(section);
    main.focus({ preventScroll: true });
    page({ main, id, session, query: new URLSearchParams(location.search), signal: left.signal });
  };
  /** @param {MouseEvent} event */
  const navigate = (event) => {
    const url = destination(event);
    if (!url) return;
    event.preventDefault();
    history.pushState(null, "", url);
    scrollTo(0, 0);
    route();
  };
  const leave = () => {
    left.abort();
    ended.abort();
    start("your session has ended; sign in again");
  };
  addEventListener("popstate", route, listening);
  document.addEventListener("click", navigate, listening);
  connection.addEventListener("signed-out", leave, listening);
  route();
}

/** @param {string} problem Why the last sign-in failed or ended. */
async function start(problem) {
  try {
    const ticket = place().section === "sign-in" && location.hash.slice(1);
    if (!Object.hasOwn(PAGES, place().section))
      history.replaceState(null, "", address(["sign-in"]));
    const refusal = ticket && (await signIn({ ticket }).catch((error) => error.message));
    /** @type {Ways} */
    const ways = await (await request(address(["session"]))).json();
    if (ways.session) run(ways.session);
    else
      signInPage(ways, refusal || problem, () =>
        start("the browser did not keep the session's cookie"),
      );
  } catch (error) {
    const why = sentence(error instanceof Error ? error.message : String(error));
    const again = button("", () => start(problem), "Try again");
    fill(document.body, empty("alert", "The console cannot start", why, again));
  }
}

// A link that is pasted over the page for signing in changes only the fragment.
addEventListener("hashchange", () => place().section === "sign-in" && location.reload());

if ("rawJSON" in JSON) {
  start(decodeURIComponent(document.body.dataset.problem ?? ""));
} else {
  const why = "It would round long numbers, and an approver must see arguments exactly.";
  fill(document.body, empty("alert", "This browser is too old for the console", why));
}
