// Runs before the first paint. It applies the light or dark theme selected in Django's admin.
document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "auto";
document.documentElement.classList.add("js");
