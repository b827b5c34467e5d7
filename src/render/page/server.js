// Asks the server, with progress and a way to cancel. A report has its answers built in.

const PROGRESS_INTERVAL_MS = 250;

const pendingRequests = new Set();

const cancelRequests = () => pendingRequests.forEach((request) => request.abort());

async function post(topic, question, signal) {
  const response = await fetch(`/api/${topic}${location.search}`, { method: "POST", body: JSON.stringify(question), signal });
  if (response.ok) return response.json();
  if (response.status !== 400) throw { message: (await response.text()).trim().replace(/\.$/, "") };
  const { error, excerpt } = await response.json();
  throw { ...error, excerpt };
}

async function showProgress(job, request, started) {
  const share = await post("progress", { job }).catch(() => null);
  if (!pendingRequests.has(request)) return;
  const [bar, caption, cancel] = byId("work").children;
  if (share === null) bar.removeAttribute("value");
  else bar.value = share;
  caption.textContent = `Working, ${Math.round((performance.now() - started) / 1000)} s`;
  cancel.onclick = cancelRequests;
  byId("work").hidden = false;
}

async function ask(topic, question = {}) {
  if (isReport) return data.answers[topic];
  const job = crypto.randomUUID();
  const request = new AbortController();
  const timer = setInterval(showProgress, PROGRESS_INTERVAL_MS, job, request, performance.now());
  pendingRequests.add(request);
  try {
    return await post(topic, { ...question, job }, request.signal);
  } catch (error) {
    if (request.signal.aborted) throw { message: "cancelled" };
    throw error instanceof TypeError ? { message: "the server does not answer", hint: "start `memprof-db serve` again" } : error;
  } finally {
    clearInterval(timer);
    pendingRequests.delete(request);
    byId("work").hidden ||= pendingRequests.size === 0;
  }
}

// The last answer on each topic, and the question that was asked last. Both go by the question's text.
const lastAnswers = new Map();
const lastQuestions = new Map();

const forgetAnswer = (topic) => lastAnswers.delete(topic);

function knownAnswer(topic, question) {
  const last = lastAnswers.get(topic);
  return last?.key === JSON.stringify(question) ? last.answer : undefined;
}

// As `ask`, but the answer is kept, after `prepare` has had it. One that comes after a later
// question on the topic is dropped.
async function askOnce(topic, question = {}, prepare = (answer) => answer) {
  const key = JSON.stringify(question);
  lastQuestions.set(topic, key);
  if (lastAnswers.get(topic)?.key !== key) {
    forgetAnswer(topic);
    const answer = await prepare(await ask(topic, question));
    if (lastQuestions.get(topic) !== key) throw { message: "cancelled" };
    lastAnswers.set(topic, { key, answer });
  }
  return lastAnswers.get(topic).answer;
}
