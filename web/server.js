// Where the page's data comes from: the file itself, or `stretto dashboard`.

const embedded = JSON.parse(byId("data").textContent);
// It holds the token, and which run is meant if the server has several.
const access = new URLSearchParams(location.search);

function addressOfRun(at) {
  const wanted = new URLSearchParams({ token: access.get("token") });
  if (at !== null) wanted.set("run", at);
  return `?${wanted}`;
}

// Null if nothing has changed.
async function fetched(path, query, options) {
  const answer = await fetch(`${path}?${new URLSearchParams([...Object.entries(query), ...access])}`, options);
  if (!answer.ok) throw new Error(await answer.text());
  return answer.status === 204 ? null : answer.json();
}
