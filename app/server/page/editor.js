// Makes a form's text box grow with its text, and submit on Enter.

export function fitHeight(field) {
  field.style.height = "auto";
  field.style.height = `${field.scrollHeight + field.offsetHeight - field.clientHeight}px`;
}

export function makeEditor(field) {
  field.oninput = () => fitHeight(field);
  field.onkeydown = (event) => {
    // Safari marks the Enter that ends a composition only by its code.
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.keyCode === 229) return;
    // A phone's keyboard has no other way to start a line.
    if (matchMedia("(pointer: coarse)").matches && !event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    field.form.requestSubmit();
  };
}
