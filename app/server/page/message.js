// One message on the screen, with its buttons.
import { copyButton } from "./clipboard.js";
import { element, iconButton, setText } from "./dom.js";
import { fitHeight, makeEditor } from "./editor.js";
import { showMarkdown } from "./markdown.js";
import { promptSpeedOf, statusOf } from "./status.js";

export class MessageView {
  // `actions` has edit(message, text), regenerate(message) and turn(message, step).
  constructor(message, actions) {
    this.message = message;
    this.actions = actions;
    this.isUser = message.role === "user";

    this.summary = element("summary");
    this.thoughts = element("div", { className: "prose" });
    this.reasoning = element("details", {}, [this.summary, this.thoughts]);
    this.reasoning.ontoggle = () => this.showReasoning();
    this.body = element("div", { className: this.isUser ? "body" : "body prose", dir: "auto" });
    this.error = element("p", { className: "error" });
    this.status = element("span", { className: "speed" });
    this.footer = element("footer", {}, [this.buildTools(), this.status]);
    this.root = element("article", { className: message.role }, [
      element("h2", { className: "unseen" }, [this.isUser ? "You" : "Model"]),
      this.reasoning,
      this.body,
      this.error,
      this.footer,
    ]);
  }

  buildTools() {
    const { message, actions } = this;
    this.previous = iconButton("previous", "Previous version", () => actions.turn(message, -1));
    this.next = iconButton("next", "Next version", () => actions.turn(message, 1));
    this.count = element("span");
    this.versions = element("div", { className: "tools" }, [this.previous, this.count, this.next]);
    this.edit = iconButton("edit", "Edit", () => this.openEditor());
    this.regenerate = iconButton("again", "Regenerate", () => actions.regenerate(message));
    this.regenerate.hidden = this.isUser;
    const copy = copyButton("Copy", () => message.content);
    this.tools = element("div", { className: "tools" }, [this.versions, copy, this.edit, this.regenerate]);
    return this.tools;
  }

  showReasoning() {
    if (this.reasoning.open) showMarkdown(this.thoughts, this.message.reasoning);
  }

  // `reply` is the one that the chat is waiting for, if any.
  update(versions, reply) {
    const { message } = this;
    const growing = reply?.message === message;
    this.root.setAttribute("aria-busy", growing);
    this.reasoning.hidden = !message.reasoning;
    setText(this.summary, growing && !message.content ? "Reasoning…" : "Reasoning");
    this.showReasoning();
    (this.isUser ? setText : showMarkdown)(this.body, message.content);
    this.error.hidden = !message.error;
    setText(this.error, message.error ?? "");
    if (!this.isUser) {
      setText(this.status, statusOf(message, growing ? reply : null));
      this.status.title = promptSpeedOf(message);
    }

    const place = versions.indexOf(message) + 1;
    this.tools.hidden = growing;
    this.versions.hidden = versions.length < 2;
    setText(this.count, `${place}/${versions.length}`);
    this.edit.disabled = this.regenerate.disabled = Boolean(reply);
    this.previous.disabled = Boolean(reply) || place === 1;
    this.next.disabled = Boolean(reply) || place === versions.length;
  }

  openEditor() {
    const field = element("textarea", { value: this.message.content, rows: 1, dir: "auto", required: true });
    field.setAttribute("aria-label", "Edited message");
    const close = () => {
      form.remove();
      this.body.hidden = this.footer.hidden = false;
      this.edit.focus();
    };
    const form = element("form", {}, [
      field,
      element("div", { className: "buttons" }, [
        element("button", { type: "button", className: "outlined", onclick: close }, ["Cancel"]),
        element("button", { className: "filled" }, [this.isUser ? "Send again" : "Save"]),
      ]),
    ]);
    form.onsubmit = (event) => {
      event.preventDefault();
      if (field.value.trim() && this.actions.edit(this.message, field.value)) close();
    };
    form.onkeydown = (event) => {
      if (event.key !== "Escape" || event.isComposing) return;
      event.stopPropagation();
      close();
    };
    this.body.hidden = this.footer.hidden = true;
    this.root.append(form);
    makeEditor(field);
    fitHeight(field);
    field.focus();
  }
}
