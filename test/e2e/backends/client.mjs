// Usage: node client.mjs URL
// Sends what fetch makes of ordinary calls, by the standard that browsers follow, and fails on a refusal.
const base = process.argv[2];
const values = new URLSearchParams([
  ["namespace", "dév ops"],
  ["ids[]", "1"],
  ["ids[]", "2"],
]);
const search = `${base}/do/search?${values}&match[]=up{a="é"}&flag&`;
const upload = new FormData();
upload.set("payment_method", "card");
upload.set("file", new File(["text"], 'a "method"; é.txt'));
const cutEmoji = JSON.stringify({ params: { name: "é", text: "😀"[0] } });

for (const [url, body] of [
  [search, undefined],
  [search, values],
  [search, "plain text"],
  [`${base}/do/rpc`, new Blob([cutEmoji], { type: "application/json" })],
  [`${base}/orders/AB7`, upload],
]) {
  const response = await fetch(url, { method: "POST", body });
  const text = await response.text();
  if (!response.ok) {
    throw new Error(`${url}: ${text}`);
  }
}
