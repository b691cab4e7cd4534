// What surrounds the screens: navigation, the theme and signing out.

import { html } from "./parts/dom.js";
import { brand } from "./parts/widgets.js";
import { query } from "./query/screen.js";
import { metrics } from "./screens/metrics.js";
import { running } from "./screens/running.js";
import { sources } from "./screens/sources.js";
import { tablespaces } from "./screens/tablespaces.js";
import { topology } from "./screens/topology.js";

/** @import { Client } from "./client/client.js" */
/** @import { Screen } from "./parts/widgets.js" */

/** @type {{ name: string, make: (client: Client) => Screen, isFor?: (client: Client) => boolean }[]} */
const SCREENS = [
  { name: "Query", make: query },
  { name: "Topology", make: topology, isFor: (client) => client.isAdministrator },
  { name: "Tablespaces", make: tablespaces },
  { name: "Sources", make: sources },
  { name: "Running", make: running, isFor: (client) => client.user !== null },
  { name: "Metrics", make: metrics, isFor: (client) => client.isAdministrator },
];
const THEMES = ["auto", "light", "dark"];
const root = document.documentElement;

/**
 * The address after `#` is a screen's name, and after `?` what is chosen on it.
 * @param {HTMLElement} page
 * @param {Client} client
 */
export function frame(page, client) {
  const entries = SCREENS.filter(({ isFor }) => isFor?.(client) ?? true).map(({ name, make }) => {
    const link = html("a", { href: `#${name.toLowerCase()}` }, name);
    return { name, link, screen: make(client) };
  });
  const main = html("main");
  const header = html(
    "header",
    { class: "bar" },
    brand(),
    html(
      "nav",
      { "aria-label": "Screens" },
      entries.map(({ link }) => link),
    ),
    html("span", { class: "who" }, html("b", {}, client.user ?? "Visitor"), " on ", html("b", {}, client.node)),
    themeButton(),
    // A new page keeps neither the password nor any result.
    html("button", { class: "quiet", onclick: () => location.reload() }, client.user === null ? "Sign in" : "Sign out"),
  );
  page.replaceChildren(header, main);

  let visit = new AbortController();
  const navigate = () => {
    const [address, search] = location.hash.split("?");
    const current = entries.find(({ link }) => link.hash === address) ?? entries[0];
    for (const { link } of entries) link.ariaCurrent = link === current.link ? "page" : null;
    document.title = `${current.name} · ${client.node} · Keyway`;
    if (main.firstChild !== current.screen.element) main.replaceChildren(current.screen.element);
    visit.abort();
    visit = new AbortController();
    current.screen.show(visit.signal, new URLSearchParams(search));
  };
  addEventListener("hashchange", navigate);
  navigate();
}

export function restoreTheme() {
  root.dataset.theme = localStorage.getItem("keyway-theme") ?? THEMES[0];
}

function themeButton() {
  const label = () => `Theme: ${root.dataset.theme}`;
  const next = () => {
    localStorage.setItem("keyway-theme", THEMES[(THEMES.indexOf(root.dataset.theme ?? "") + 1) % THEMES.length]);
    restoreTheme();
    button.textContent = label();
  };
  const button = html("button", { class: "quiet", onclick: next }, label());
  return button;
}
