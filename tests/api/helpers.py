API = "/cqa/api/"


def post_json(client, path, body=None):
    return client.post(API + path, body or {}, content_type="application/json")


def collect_pages(client, path, field="key"):
    """Follow the `next` links from `path`, and return `field` of every result."""
    values, url = [], API + path
    while url:
        page = client.get(url).json()
        values += [row[field] for row in page["results"]]
        url = page["next"]
    return values
