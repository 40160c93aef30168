// The button that copies a text.
import { element, iconButton, setIcon } from "./dom.js";
import { announce, warn } from "./notices.js";

// Plain HTTP from another machine, such as a phone, has no navigator.clipboard.
function copyBySelection(text) {
  const focused = document.activeElement;
  const field = element("textarea", { className: "unseen", readOnly: true, value: text });
  document.body.append(field);
  field.select();
  const copied = document.execCommand("copy");
  field.remove();
  focused?.focus();
  return copied;
}

async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    return copyBySelection(text);
  }
}

export function copyButton(label, getText) {
  const button = iconButton("copy", label, async () => {
    if (!(await copy(getText()))) return warn("The browser did not allow copying.");
    announce("Copied");
    setIcon(button, "done");
    setTimeout(() => setIcon(button, "copy"), 1500);
  });
  return button;
}
