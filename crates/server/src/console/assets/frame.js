// What is around every page: the navigation, who is signed in, and the state of the connection.

import { ROOT, address, connection, get, live, request } from "./api.js";
import { fill, h } from "./dom.js";
import { icon } from "./icons.js";
import { iconButton } from "./widgets.js";

/** Pages, each with its title and icon. An approver has only the first. */
const SECTIONS = [
  ["inbox", "Inbox", "inbox"],
  ["tasks", "Tasks", "list"],
  ["map", "Map", "map"],
  ["try", "Try it", "chat"],
];

/** The inbox in brief, which is read once for the navigation and for the pages. */
export const inbox = {
  /** @type {InboxDigest | null} */
  digest: null,
  limit: 100,
  changes: new EventTarget(),
  refresh() {},
};

export function brand() {
  const logo = h("img", { src: address(["assets", "icon.svg"]), alt: "", width: 26, height: 26 });
  return h("a", { class: "brand", href: ROOT.pathname }, logo, "Crosstie");
}

function switchTheme() {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  // Choosing what the system has goes back to following it.
  root.dataset.theme = next === system ? "" : next;
  localStorage.setItem("crosstie-theme", root.dataset.theme);
}

async function signOut() {
  await request(address(["session"]), { method: "DELETE" });
  sessionStorage.clear();
  location.assign(ROOT);
}

/** @param {Session} session */
function account(session) {
  const name = session.name ?? session.id.replace(/^key:|^jwt:.*#/, "");
  const roles = session.is_operator ? `Crosstie ${session.version}` : session.roles.join(", ");
  const words = [h("strong", "", name), h("span", "muted", roles || "No roles")];
  return h(
    "div",
    "account",
    h("div", { class: "account-words", title: session.id }, words),
    iconButton("theme", "Switch between light and dark", switchTheme),
    iconButton("leave", "Sign out", signOut),
  );
}

/**
 * Draws the frame.
 *
 * @param {Session} session @param {AbortSignal} signal Aborts when the session has ended.
 * @returns {(section: string) => HTMLElement} Gives a fresh place for a page of that section.
 */
export function frame(session, signal) {
  const waiting = h("span", "count");
  const links = SECTIONS.slice(0, session.is_operator ? undefined : 1).map(
    ([name, title, symbol]) => {
      const props = { href: address([name]), "data-section": name };
      return h("a", props, icon(symbol), h("span", "", title), name === "inbox" && waiting);
    },
  );
  const offline = h("div", { class: "offline", role: "status" });
  let main = h("main");
  const skip = h(
    "button",
    { class: "skip button", onclick: () => main.focus() },
    "Skip to the page",
  );
  const nav = h("nav", { class: "sections", "aria-label": "Sections" }, links);
  const side = h("header", "side", brand(), nav, account(session));
  fill(document.body, skip, h("div", "app", side, main), offline);

  const lost = () =>
    offline.firstChild ?? fill(offline, icon("spinner"), "Reconnecting to the server");
  connection.addEventListener("offline", lost, { signal });
  connection.addEventListener("online", () => fill(offline), { signal });
  const read = async () => {
    const query = { limit: String(inbox.limit), unless: inbox.digest?.revision };
    /** @type {InboxDigest | null} */
    const digest = await get(["inbox", "digest"], query, signal);
    if (digest) {
      inbox.digest = digest;
      waiting.textContent = digest.total ? String(digest.total) : "";
      inbox.changes.dispatchEvent(new Event("change"));
    }
    return 1500;
  };
  inbox.digest = null;
  inbox.refresh = live(signal, read, () => {});

  return (section) => {
    for (const each of links) each.ariaCurrent = each.dataset.section === section ? "page" : null;
    const fresh = h("main", { tabindex: -1, class: `in-${section}` });
    main.replaceWith(fresh);
    return (main = fresh);
  };
}
