"""Renders a PDF and an image through the generated client, and prints how each file begins."""

import importlib
import os
import pkgutil
import re

import renderhook_client
from renderhook_client import AuthenticatedClient
from renderhook_client.api.images import create_image
from renderhook_client.api.pd_fs import create_pdf
from renderhook_client.models import ImageFormat, ImageOptions, ImageRequest, JobWithDownload, PdfRequest

for module in pkgutil.walk_packages(renderhook_client.__path__, "renderhook_client."):
    importlib.import_module(module.name)

with AuthenticatedClient(base_url=os.environ["API_URL"], token=os.environ["API_KEY"]) as client:
    pdf = PdfRequest.from_dict({"html": "<h1>{{ name }}</h1>", "data": {"name": "Ana"}})
    image = ImageRequest(html="Hello", image=ImageOptions(format_=ImageFormat.PNG))
    for job in create_pdf.sync(client=client, body=pdf), create_image.sync(client=client, body=image):
        assert isinstance(job, JobWithDownload), job
        file = client.get_httpx_client().get(job.download.url).content
        print(re.search(rb"%PDF-|PNG", file)[0].decode())
