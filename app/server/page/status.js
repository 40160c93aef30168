// The line under a reply: what it waits for, how it ended, and its speed.

const ENDINGS = new Map([
  ["stopped", "Stopped"],
  ["length", "Reached the limit on tokens"],
]);

const tokens = (count) => `${count} ${count === 1 ? "token" : "tokens"}`;
const rate = (perSecond) => perSecond > 0 && `${Number(perSecond).toFixed(perSecond < 100 ? 1 : 0)} tokens/s`;
const joined = (parts) => parts.filter(Boolean).join(" · ");

// `reply` is given while the message is being written.
export function statusOf(message, reply) {
  if (reply && !message.content && !message.reasoning) {
    const { processed, total } = reply.progress ?? {};
    return total ? `Reading the prompt: ${Math.floor((100 * processed) / total)}%` : "Waiting for the model";
  }
  const unfinished = !reply && !message.finish && !message.error;
  const { predicted_n, predicted_per_second } = message.timings ?? {};
  const speed = predicted_n > 0 ? [tokens(predicted_n), rate(predicted_per_second)] : [];
  return joined([unfinished ? "Unfinished" : ENDINGS.get(message.finish), ...speed]);
}

export function promptSpeedOf(message) {
  const { prompt_n, prompt_per_second, cache_n } = message.timings ?? {};
  if (!prompt_n) return "";
  const cached = cache_n && `${cache_n} more from the cache`;
  return joined([`Prompt: ${tokens(prompt_n)}`, rate(prompt_per_second), cached]);
}
