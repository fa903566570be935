// Requests to the server. A failure becomes an error whose message is meant for the person.

export const GONE = "The server does not answer, so nothing more is saved. Earlier decisions are safe. Start the review again, and open the address that it prints.";

export async function fetched(address, options) {
  const response = await fetch(address, options).catch(() => null);
  if (!response || response.status === 403) throw new Error(GONE);
  if (response.ok) return response;
  throw new Error((await response.json().catch(() => ({ error: "The server failed. Its terminal says why." }))).error);
}

export async function request(path, query = {}, body = undefined) {
  const options = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  return (await fetched(`${path}?${new URLSearchParams(query)}`, options)).json();
}
