// The frame around the pages. The part of the address after # says which is shown.

import { signal } from "@preact/signals";
import { render } from "preact";
import { get } from "./api.ts";
import { History } from "./pages/history.tsx";
import { Nodes } from "./pages/nodes.tsx";
import { Options } from "./pages/options.tsx";
import { Storage } from "./pages/storage.tsx";
import { IconButton, useLoaded } from "./parts.tsx";
import { ProfilePage } from "./profile/page.tsx";
import { QueryPage } from "./query/page.tsx";
import { isDark, toggleTheme } from "./theme.ts";

const PAGES = { query: "Query", history: "History", nodes: "Nodes", options: "Options", storage: "Storage" };

const address = signal(location.hash);
addEventListener("hashchange", () => {
  address.value = location.hash;
});

function Console() {
  const [, name = "", id] = address.value.split("/");
  const cluster = useLoaded(() => get<{ authEnabled: boolean }>("cluster.json"));
  const page = Object.hasOwn(PAGES, name) ? name : "query";
  return (
    <>
      <header class="top">
        <img src="console/icon.svg" alt="" />
        <strong>Wimble</strong>
        <nav>
          {Object.entries(PAGES).map(([name, title]) => (
            <a key={name} href={`#/${name}`} aria-current={name === page ? "page" : undefined}>
              {title}
            </a>
          ))}
        </nav>
        <a class="muted" href="console/licenses.txt">
          Licences
        </a>
        {cluster.value?.authEnabled && (
          <a class="muted" href="logout">
            Log out
          </a>
        )}
        <IconButton icon="theme" label={`Use the ${isDark.value ? "light" : "dark"} theme`} onClick={toggleTheme} />
      </header>
      <QueryPage isShown={page === "query"} />
      {page === "history" && (id ? <ProfilePage key={id} id={id} /> : <History />)}
      {page === "nodes" && <Nodes />}
      {page === "options" && <Options />}
      {page === "storage" && <Storage />}
    </>
  );
}

render(<Console />, document.body);
