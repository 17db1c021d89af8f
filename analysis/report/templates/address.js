// Keeps a page's controls in its address, as in `#results&filter=put&sizes=1`, so that Back, a reload and
// a shared link all show the same. The first part names the section to scroll to.
const REMEMBERED = [];

const switchOf = (control) => (control.type === "checkbox" ? "checked" : control.tagName === "DETAILS" ? "open" : null);
const readControl = (control) => (switchOf(control) ? String(Number(control[switchOf(control)])) : control.value);

function writeControl({ control, initial }, text) {
  if (switchOf(control)) control[switchOf(control)] = (text ?? initial) === "1";
  else control.value = text ?? initial;
  if (control.selectedIndex === -1) control.value = initial; // the address names a choice that is not there
}

function parseAddress(hash) {
  const [section, ...rest] = hash.slice(1).split("&");
  return { section, values: new URLSearchParams(rest.join("&")) };
}

function spellAddress(section, values) {
  const rest = String(new URLSearchParams(values));
  return rest ? `#${section}&${rest}` : `#${section}`;
}

function saveControls(group) {
  const { section, values } = parseAddress(location.hash);
  const before = String(values);
  for (const { name, control, initial } of group.fields) {
    if (readControl(control) === initial) values.delete(name);
    else values.set(name, readControl(control));
  }
  const own = String(values) !== before && group.fields[0].control.closest("section")?.id;
  const hash = spellAddress(own || section, values);
  if (hash !== (location.hash || "#")) history.replaceState(history.state, "", hash);
}

function restoreControls(group) {
  const { values } = parseAddress(location.hash);
  for (const field of group.fields) writeControl(field, values.get(field.name));
  drawIfChanged(group);
}

function drawIfChanged(group) {
  const state = JSON.stringify(group.fields.map(({ control }) => readControl(control)));
  if (state === group.drawn) return;
  group.drawn = state;
  group.draw();
}

// Ties controls, by their names in the address, to the function that draws what they choose, and calls it.
// A control is an input, a select or a details element; a hidden input holds any other state.
// Returns a function that changes some of them, as in `change({ sort: "speedup" })`.
function remember(controls, draw = () => {}) {
  const fields = Object.entries(controls).map(([name, control]) => ({ name, control, initial: readControl(control) }));
  const group = { fields, draw };
  function change(values = {}) {
    for (const field of fields) if (field.name in values) writeControl(field, String(values[field.name]));
    drawIfChanged(group);
    saveControls(group);
  }
  for (const { control } of fields) {
    control.setAttribute("autocomplete", "off"); // or Back would fill it in, and tell no script
    control.addEventListener(switchOf(control) === "open" ? "toggle" : "input", () => change());
  }
  REMEMBERED.push(group);
  restoreControls(group);
  return change;
}

// The browser restores the scrolling of an address that was seen before, so only a new one is scrolled to.
function showAddress() {
  REMEMBERED.forEach(restoreControls);
  if (history.state) return;
  history.replaceState({ seen: true }, "");
  const target = document.getElementById(parseAddress(location.hash).section);
  if (target?.matches(".failure")) target.open = true;
  target?.scrollIntoView();
}

// A link within the page keeps the other sections' controls. If it gives no values, it keeps its own too.
function followLink(event) {
  const link = event.target.closest("a[href^='#']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const [{ section, values: given }, { values }] = [parseAddress(link.hash), parseAddress(location.hash)];
  const target = String(given) && document.getElementById(section);
  for (const { name, control } of REMEMBERED.flatMap((group) => group.fields))
    if (target && target.contains(control)) values.delete(name);
  for (const [name, value] of given) values.set(name, value);
  const hash = spellAddress(section, values);
  history[hash === location.hash ? "replaceState" : "pushState"](null, "", hash);
  showAddress();
}

document.addEventListener("click", followLink);
addEventListener("popstate", showAddress);
addEventListener("pageshow", showAddress);
