// What the page has to say outside a message.
import { byId } from "./dom.js";

const notice = byId("notice");
const [text, dismiss] = notice.children;

export function warn(message) {
  notice.hidden = false;
  text.textContent = message;
}

export function clearWarning() {
  notice.hidden = true;
}

// Only for screen readers.
export function announce(message) {
  byId("announcer").textContent = message;
}

dismiss.onclick = () => {
  clearWarning();
  byId("prompt").focus();
};
