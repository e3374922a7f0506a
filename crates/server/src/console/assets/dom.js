// Building and updating the page. Strings only ever become text nodes and attribute values.

/**
 * @typedef {Record<string, string | number | boolean | null | undefined
 *   | ((event: any) => unknown) | Record<string, string>>} Props
 */

/**
 * @template {Element} E
 * @param {E & ElementCSSInlineStyle} element
 * @param {string | Props} props A class, or attributes, listeners and a `style`.
 * @param {Child[]} children
 */
function dress(element, props, children) {
  const all = typeof props === "string" ? { class: props || null } : props;
  for (const [name, value] of Object.entries(all)) {
    if (typeof value === "function") {
      element.addEventListener(name.slice("on".length), value);
    } else if (value && typeof value === "object") {
      for (const [property, text] of Object.entries(value))
        element.style.setProperty(property, text);
    } else if (value !== false && value !== null && value !== undefined) {
      element.setAttribute(name, value === true ? "" : String(value));
    }
  }
  add(element, children);
  return element;
}

/** @param {ParentNode} parent @param {Child} child */
function add(parent, child) {
  if (Array.isArray(child)) for (const each of child) add(parent, each);
  else if (child) parent.append(child);
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag @param {string | Props} props @param {Child[]} children
 * @returns {HTMLElementTagNameMap[K]}
 */
export function h(tag, props = "", ...children) {
  return dress(document.createElement(tag), props, children);
}

/** @param {string} tag @param {string | Props} props @param {Child[]} children */
export function svg(tag, props, ...children) {
  return dress(document.createElementNS("http://www.w3.org/2000/svg", tag), props, children);
}

/** @param {Element} parent @param {Child[]} children */
export function fill(parent, ...children) {
  parent.replaceChildren();
  add(parent, children);
}

/** @type {WeakMap<Element, {key: string, state: string}>} */
const made = new WeakMap();

const FOCUSABLE = "a, button, input, select, textarea, summary, [tabindex]";

/**
 * Makes a list's elements stand for `entries`. One whose `state` is unchanged is left alone, so a
 * live page keeps its focus, selection and scrolling.
 *
 * @param {Element} parent
 * @param {{key: string, state: unknown, make: () => Element}[]} entries
 */
export function sync(parent, entries) {
  const old = new Map([...parent.children].map((element) => [made.get(element)?.key, element]));
  const focused = document.activeElement;
  let heir = focused;
  const elements = entries.map((entry) => {
    const [known, state] = [old.get(entry.key), JSON.stringify(entry.state)];
    if (known && made.get(known)?.state === state) return known;
    const element = entry.make();
    made.set(element, { key: entry.key, state });
    if (focused && known?.contains(focused)) {
      const place = [...known.querySelectorAll(FOCUSABLE)].indexOf(focused);
      heir = element.querySelectorAll(FOCUSABLE)[place] ?? element;
    }
    return element;
  });
  const wanted = new Set(elements);
  for (const element of [...parent.children]) if (!wanted.has(element)) element.remove();
  let next = parent.firstElementChild;
  for (const element of elements) {
    if (element === next) next = next.nextElementSibling;
    else parent.insertBefore(element, next);
  }
  if (heir instanceof HTMLElement && heir !== document.activeElement) {
    heir.focus({ preventScroll: true });
  }
}

/**
 * Draws the contents of `parent` again if `state` has changed.
 *
 * @param {Element} parent @param {unknown} state @param {() => Child} make
 */
export function show(parent, state, make) {
  sync(parent, [{ key: "", state, make: () => h("div", "contents", make()) }]);
}
