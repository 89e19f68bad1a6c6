// Light or dark: as the system has it, until the user chooses.

import { effect, signal } from "@preact/signals";

const system = matchMedia("(prefers-color-scheme: dark)");
const wantsDark = () => (localStorage.getItem("theme") ?? (system.matches ? "dark" : "light")) === "dark";

export const isDark = signal(wantsDark());

system.addEventListener("change", () => {
  isDark.value = wantsDark();
});

effect(() => {
  document.documentElement.style.colorScheme = isDark.value ? "dark" : "light";
});

export function toggleTheme() {
  isDark.value = !isDark.value;
  if (isDark.value === system.matches) localStorage.removeItem("theme");
  else localStorage.setItem("theme", isDark.value ? "dark" : "light");
}
