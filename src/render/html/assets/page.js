// Every page works without this script. It adds live updates, forms that keep what was typed, keys and the theme.
/* global window, document, location, history, fetch, setTimeout, clearTimeout, matchMedia */
/* global DOMParser, FormData, URL, URLSearchParams, Element, HTMLElement, HTMLFormElement */
"use strict";

const THEME_COOKIE = "bugjury-theme=";
const ROWS = "main a.row, main a.step";
const DOUBLE_CLICK_MS = 500;
const NO_ANSWER = "The server does not answer. If you have started it again, open the new link that it printed.";

/** The page as the server last gave it. */
let shown = "";
/** How many forms have been posted. A page that was asked for before the latest is out of date when it comes. */
let posts = 0;
let rowsSettle = 0;

/** @param {string} selector @param {ParentNode} within @returns {HTMLElement[]} */
function all(selector, within = document) {
  return [...within.querySelectorAll(selector)].filter((element) => element instanceof HTMLElement);
}

/** @param {string} html */
function parse(html) {
  return new DOMParser().parseFromString(html, "text/html");
}

/** @param {Node} node What makes two nodes the same one, before and after an update. */
function identity(node) {
  return node instanceof Element ? `${node.nodeName}#${node.id}` : node.nodeName;
}

/**
 * Makes `old` look like `fresh` in place, so that focus, selection, open details and typed text survive.
 * @param {Node} old
 * @param {Node} fresh
 */
function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (!(old instanceof Element && fresh instanceof Element)) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  // The server does not know of a refusal that is being read.
  if (old.matches("form") && old.querySelector(".refusal")) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const kept = new Map([...old.children].filter((child) => child.id).map((child) => [identity(child), child]));
  let next = old.firstChild;
  for (const child of [...fresh.childNodes]) {
    const counterpart = kept.get(identity(child)) ?? (next && identity(next) === identity(child) ? next : null);
    if (counterpart && next && next.compareDocumentPosition(counterpart) & next.DOCUMENT_POSITION_FOLLOWING) {
      // What stands before it goes, since moving it would cost it the focus.
      while (next && next !== counterpart) next = removed(next);
    }
    if (counterpart) morph(counterpart, child);
    if (counterpart && counterpart === next) next = next.nextSibling;
    else old.insertBefore(counterpart ?? child, next);
  }
  while (next) next = removed(next);
}

/** @param {ChildNode} node @returns {ChildNode | null} The node that followed it. */
function removed(node) {
  const following = node.nextSibling;
  node.remove();
  return following;
}

/** @param {string} html */
function show(html) {
  const rows = () => all("#items")[0]?.textContent;
  const before = rows();
  const fresh = parse(html);
  shown = html;
  document.title = fresh.title;
  morph(document.body, fresh.body);
  if (rows() === before) return;
  const { dataset } = document.documentElement;
  dataset.rowsMoved = "";
  clearTimeout(rowsSettle);
  rowsSettle = window.setTimeout(() => delete dataset.rowsMoved, DOUBLE_CLICK_MS);
}

/**
 * Says why a request failed: in the server's words if it gave any, as it does for a token from before a restart.
 * @param {Response | null} response
 * @param {string | null | undefined} body
 * @returns {HTMLElement}
 */
function problem(response, body) {
  const isPage = response?.headers.get("content-type")?.startsWith("text/html");
  const said = isPage && body ? parse(body).getElementById("problem") : null;
  return said ?? Object.assign(document.createElement("div"), { textContent: body || NO_ANSWER });
}

/** Asks for the page again as often as the page itself says, while it is in view. */
async function follow() {
  while (document.body.dataset.pulse) {
    await new Promise((wake) => setTimeout(wake, Number(document.body.dataset.pulse)));
    // An update could remove the row whose refusal is being read.
    if (document.hidden || document.querySelector("[aria-busy], .inline .refusal")) continue;
    const postsBefore = posts;
    const response = await fetch(location.href).catch(() => null);
    const body = await response?.text().catch(() => null);
    if (posts !== postsBefore) continue;
    if (response?.redirected) return location.replace(response.url);
    const [toast] = all("#offline");
    toast.hidden = Boolean(response?.ok && body);
    if (!toast.hidden) toast.textContent = `This page may be out of date. ${problem(response, body).firstChild?.textContent}`;
    else if (body && body !== shown) show(body);
  }
}

/**
 * Posts a form. A refusal is shown in the form, which keeps what was typed.
 * @param {SubmitEvent} event
 */
async function submit(event) {
  const form = event.target;
  if (!(form instanceof HTMLFormElement) || form.method !== "post") return;
  event.preventDefault();
  if (form.ariaBusy) return;
  const body = new URLSearchParams([...new FormData(form, event.submitter)].map(([name, value]) => [name, String(value)]));
  [...all(".refusal", form), ...all(".inline .refusal")].forEach((refusal) => refusal.remove());
  posts += 1;
  form.ariaBusy = "true";
  // `form.action` would be the field of that name.
  const response = await fetch(form.getAttribute("action") ?? "", { method: "POST", body }).catch(() => null);
  // A list is updated in place, so that what was chosen in its other rows stays.
  const staysHere = form.matches(".inline") && all("#items").length > 0 && response && new URL(response.url).pathname === location.pathname;
  if (response?.ok && !staysHere) return location.assign(response.url);
  const answer = await response?.text().catch(() => null);
  form.ariaBusy = null;
  if (response?.ok && answer) {
    const row = all(ROWS).findIndex((link) => link.closest("li")?.contains(form));
    history.replaceState(null, "", response.url);
    show(answer);
    // The keyboard goes on from the next row.
    const rows = all(ROWS);
    return (row < 0 ? all("#changed a")[0] : (rows[row] ?? rows.at(-1)))?.focus();
  }
  const refusal = problem(response, answer);
  Object.assign(refusal, { id: "", className: "note bad refusal", role: "alert" });
  form.append(refusal);
  refusal.scrollIntoView({ block: "nearest" });
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
  // Storage is kept apart by port, and the port changes. A cookie is not.
  document.cookie = `${THEME_COOKIE}${dataset.theme}; Path=/; Max-Age=31536000; SameSite=Strict`;
}

/** @param {number} step */
function moveFocus(step) {
  const rows = all(ROWS).filter((row) => row.checkVisibility());
  const at = rows.findIndex((row) => (row.closest("li") ?? row).contains(document.activeElement));
  rows[at < 0 ? 0 : at + step]?.focus();
}

let lastKey = "";

/** @param {KeyboardEvent} event */
function press(event) {
  const isTyping = event.target instanceof Element && event.target.matches("input, textarea, select");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  const place = lastKey === "g" && all("[data-go]").find((link) => link.dataset.go === event.key);
  lastKey = event.key;
  const search = all("[type=search]")[0];
  if (place) place.click();
  else if (event.key === "j" || event.key === "k") moveFocus(event.key === "j" ? 1 : -1);
  else if (event.key === "t") switchTheme();
  else if (event.key === "?") all("#keys")[0]?.togglePopover();
  else if (event.key === "/" && search) search.focus();
  else return;
  event.preventDefault();
}

const theme = document.cookie.split("; ").find((cookie) => cookie.startsWith(THEME_COOKIE));
if (theme) document.documentElement.dataset.theme = theme.slice(THEME_COOKIE.length);

// The cookie has taken over, and the token should not stay in the address bar.
const address = new URL(location.href);
if (address.searchParams.has("token")) {
  address.searchParams.delete("token");
  history.replaceState(null, "", address);
}

document.addEventListener("submit", submit);
// The second half of a double click may come after the next page has, and must press no button there.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target instanceof Element && event.target.closest("form button")) event.preventDefault();
});
document.addEventListener("keydown", press);
// The Back button can bring a form back as it was left.
window.addEventListener("pageshow", () => all("form").forEach((form) => (form.ariaBusy = null)));
document.addEventListener("DOMContentLoaded", () => {
  all("#theme")[0]?.addEventListener("click", switchTheme);
  follow();
});
