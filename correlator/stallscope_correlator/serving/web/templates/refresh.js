// Replaces the page's content every 30 s. Reloading the whole page would lose what is typed in the search box.
async function refresh() {
  let main = null;
  try {
    const reply = await fetch(location.href, {signal: AbortSignal.timeout(25000)});
    if (reply.ok) {
      const page = new DOMParser().parseFromString(await reply.text(), "text/html");
      main = page.querySelector("main");
      document.title = page.title;
    }
  } catch {}
  if (main) document.querySelector("main").replaceWith(main);
  else document.title = "No answer · stallscope";
  document.getElementById("unanswered").hidden = Boolean(main);
}
setInterval(refresh, 30000);
