"""A WSGI application, for gunicorn."""

import json
import math

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.http import HttpRequest, JsonResponse
from django.urls import path

settings.configure(
    ROOT_URLCONF=__name__,
    ALLOWED_HOSTS=["*"],
    MIDDLEWARE=["django.middleware.common.CommonMiddleware"],
)


def number(text: str) -> float | str:
    """Python reads 1e400 as infinity, which the answer can hold only as text."""
    value = float(text)
    return value if math.isfinite(value) else str(value)


def echo(request: HttpRequest, handler: str, id: str | None = None) -> JsonResponse:
    query = dict(request.GET.lists())
    body: object
    if request.content_type == "application/json" and request.body:
        body = json.loads(request.body.decode(request.encoding or "utf-8"), parse_float=number)
    else:
        body = dict(request.POST.lists())
    return JsonResponse(
        {
            "handler": handler,
            "method": request.method,
            "id": id,
            "tenant": request.headers.get("x-tenant"),
            "query": query,
            "body": body,
            "merged": query | body if isinstance(body, dict) else query,
        }
    )


urlpatterns = [
    path("orders/export", echo, {"handler": "export"}),
    path("orders/<id>", echo, {"handler": "order"}),
    path("do/<id>", echo, {"handler": "do"}),
]
application = get_wsgi_application()
