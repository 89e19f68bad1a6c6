// The values that every session starts with.

import { useState } from "preact/hooks";
import { get, send } from "../api.ts";
import { Alert, Page, Search, Table, useLoaded } from "../parts.tsx";

interface Option {
  name: string;
  value: string | number | boolean;
  defaultValue: string;
  kind: string;
  optionScope: string;
  description: string;
}

const path = ({ name }: Option) => `option/${encodeURIComponent(name)}`;

function Value({ option, act }: { option: Option; act: (change: Promise<unknown>) => void }) {
  const { name, kind, value, defaultValue, optionScope } = option;
  const [text, setText] = useState(String(value));
  const onSubmit = (event: Event) => {
    event.preventDefault();
    act(send("POST", path(option), { value: text }));
  };
  return (
    <form class="tools" onSubmit={onSubmit}>
      {kind === "BOOLEAN" ? (
        <select aria-label={name} value={text} onChange={(event) => setText(event.currentTarget.value)}>
          <option>true</option>
          <option>false</option>
        </select>
      ) : (
        <input aria-label={name} value={text} onInput={(event) => setText(event.currentTarget.value)} />
      )}
      {text !== String(value) ? (
        <button type="submit" class="primary">
          Save
        </button>
      ) : (
        optionScope === "SYSTEM" && (
          <button type="button" title={`Back to ${defaultValue}`} onClick={() => act(send("DELETE", path(option)))}>
            Reset
          </button>
        )
      )}
    </form>
  );
}

export function Options() {
  const { value: options, problem, act } = useLoaded(() => get<Option[]>("options.json"));
  const [sought, setSought] = useState("");
  const isIdle = ({ description }: Option) => Number(description.startsWith("No effect"));
  const found = options
    ?.filter(({ name, description }) => `${name} ${description}`.toLowerCase().includes(sought))
    .sort((a, b) => isIdle(a) - isIdle(b));
  const about = ({ name, description }: Option) => (
    <>
      <code>{name}</code>
      <p class="muted">{description}</p>
    </>
  );
  return (
    <Page title="Options" tools={<Search label="Filter options" onInput={setSought} />}>
      <Alert problem={problem} />
      {found && (
        <div class="options">
          <Table
            items={found}
            id={(it) => it.name}
            empty="No option matches."
            columns={[
              { title: "Option", style: "wide", cell: about },
              { title: "Value for every session", cell: (it) => <Value key={`${it.value}`} option={it} act={act} /> },
            ]}
          />
        </div>
      )}
    </Page>
  );
}
