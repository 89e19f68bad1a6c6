// Storage plugins, each with its configuration as Drill's JSON.

import { json, jsonParseLinter } from "@codemirror/lang-json";
import { linter } from "@codemirror/lint";
import type { EditorView } from "@codemirror/view";
import { useRef, useState } from "preact/hooks";
import { get, send } from "../api.ts";
import { Editor } from "../editor.tsx";
import { Alert, Badge, Icon, Page, useLoaded } from "../parts.tsx";
import { refresh } from "../query/catalog.ts";

interface Plugin {
  name: string;
  config: { type?: string; enabled?: boolean; [key: string]: unknown };
}

const NEW: Plugin = {
  name: "",
  config: {
    type: "file",
    connection: "file:///",
    workspaces: { logs: { location: "/srv/logs", writable: false } },
    enabled: true,
  },
};

interface Props {
  plugin: Plugin;
  taken: string[];
  /** Makes a change, and then shows the plugin of that name. */
  change: (request: Promise<unknown>, name: string | undefined, done: string) => void;
}

function PluginForm({ plugin: { name, config }, taken, change }: Props) {
  const editor = useRef<EditorView>(null);
  const [newName, setNewName] = useState(name);
  const path = `storage/${encodeURIComponent(newName)}`;
  const put = async () => {
    if (!name && taken.includes(newName.toLowerCase())) throw new Error(`there is already a plugin "${newName}"`);
    return send("POST", `${path}.json`, {
      name: newName,
      config: JSON.parse(editor.current?.state.doc.toString() ?? ""),
    });
  };
  const onSubmit = (event: Event) => {
    event.preventDefault();
    change(put(), newName.toLowerCase(), "Saved");
  };
  const toggle = () => change(send("POST", `${path}/enable/${!config.enabled}`), name, "");
  const remove = () =>
    confirm(`Delete the plugin ${name}? Its data stays.`) &&
    change(send("DELETE", `${path}.json`), undefined, "Deleted");
  const onReady = (view: EditorView) => {
    editor.current = view;
  };
  return (
    <form class="card plugin" onSubmit={onSubmit}>
      <div class="tools">
        {name ? (
          <h2>{name}</h2>
        ) : (
          <input
            aria-label="Name"
            placeholder="Name"
            required
            onInput={(event) => setNewName(event.currentTarget.value)}
          />
        )}
        <span class="spring" />
        {name && (
          <>
            <button type="button" class="danger" onClick={remove}>
              Delete
            </button>
            <button type="button" onClick={toggle}>
              {config.enabled ? "Disable" : "Enable"}
            </button>
          </>
        )}
        <button type="submit" class="primary">
          Save
        </button>
      </div>
      <Editor
        label="Configuration"
        text={JSON.stringify(config, null, 2)}
        extensions={[json(), linter(jsonParseLinter())]}
        onReady={onReady}
      />
    </form>
  );
}

export function Storage() {
  const { value: plugins, problem, act } = useLoaded(() => get<Plugin[]>("storage.json"));
  const [{ chosen, done }, setState] = useState<{ chosen?: string; done?: string }>({});
  const plugin = chosen === NEW.name ? NEW : plugins?.find(({ name }) => chosen === undefined || name === chosen);
  const change: Props["change"] = async (request, next, done) => {
    setState({ chosen });
    if (await act(request)) setState({ chosen: next, done });
    refresh();
  };
  const tools = (
    <>
      <output class="muted">{done}</output>
      <span class="spring" />
      <button type="button" onClick={() => setState({ chosen: NEW.name })}>
        <Icon name="plus" />
        New plugin
      </button>
    </>
  );
  return (
    <Page title="Storage plugins" tools={tools}>
      <Alert problem={problem} />
      {plugins && (
        <div class="storage">
          <div class="card plugins">
            {plugins.map(({ name, config }) => (
              <button
                key={name}
                type="button"
                aria-pressed={name === plugin?.name}
                onClick={() => setState({ chosen: name })}
              >
                <strong>{name}</strong>
                <span class="muted spring">{config.type}</span>
                <Badge state={config.enabled ? "enabled" : "disabled"} />
              </button>
            ))}
            {plugins.length === 0 && <p class="empty">No plugins.</p>}
          </div>
          {plugin && (
            <PluginForm
              key={JSON.stringify(plugin)}
              plugin={plugin}
              taken={plugins.map(({ name }) => name)}
              change={change}
            />
          )}
        </div>
      )}
    </Page>
  );
}
