// Talks to the server. URLs are relative, since it may be under a prefix or behind a proxy.
import { askForKey, currentKey } from "./key.js";

async function reasonOf(response) {
  const body = await response.json().catch(() => null); // a proxy may answer in HTML
  return body?.error?.message ?? `The server answered with status ${response.status}.`;
}

async function send(url, options = {}) {
  for (;;) {
    const headers = { "Content-Type": "application/json" };
    if (currentKey()) headers.Authorization = `Bearer ${currentKey()}`;
    const response = await fetch(url, { ...options, headers }).catch(() => {
      throw new Error("The server cannot be reached.");
    });
    if (response.ok) return response;
    const reason = await reasonOf(response);
    if (response.status !== 401 || !(await askForKey())) throw new Error(reason);
  }
}

export async function listModels() {
  return (await (await send("v1/models")).json()).data;
}

// The data of each server-sent event, until the connection ends. The server puts it on one line.
async function* events(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (;;) {
    const { value, done } = await reader.read().catch(() => ({ done: true }));
    if (done) return;
    const lines = (rest + value).split("\n");
    rest = lines.pop();
    for (const line of lines) if (line.startsWith("data:")) yield line.slice("data:".length).trim();
  }
}

// Yields the chunks of a chat completion.
export async function* complete(request, signal) {
  const body = JSON.stringify(
    { ...request, stream: true, timings_per_token: true, return_progress: true },
    // Half an emoji, as a paste can leave, is not valid in a request.
    (_, value) => value?.toWellFormed?.() ?? value,
  );
  for await (const data of events(await send("v1/chat/completions", { method: "POST", body, signal }))) {
    if (data === "[DONE]") return;
    const chunk = JSON.parse(data);
    if (chunk.error) throw new Error(chunk.error.message);
    yield chunk;
  }
  throw new Error("The connection was lost before the reply ended.");
}
