/**
 * Calls the server, with a POST if there is a question.
 * @param {string} path
 * @param {object} [question]
 * @param {AbortSignal} [signal]
 */
export async function call(path, question, signal) {
  const post = question && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(question) };
  const response = await fetch(`api/${path}`, { ...post, signal });
  if (!response.ok) throw new Error((await response.text()).trim());
  return response.json();
}

/**
 * Returns an asker that abandons its last question, so that a slow answer never replaces a newer one.
 * @param {(error: Error) => void} onError
 * @returns {(path: string, question: object) => Promise<object | undefined>}
 */
export function latestOnly(onError) {
  let last = new AbortController();
  return async (path, question) => {
    last.abort();
    const { signal } = (last = new AbortController());
    try {
      return await call(path, question, signal);
    } catch (error) {
      if (!signal.aborted) onError(error);
    }
  };
}
