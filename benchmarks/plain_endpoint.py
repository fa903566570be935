"""What someone would write instead of `fieldguide serve`: python plain_endpoint.py TRAIN.csv inline|threads"""

import csv
import sys

import uvicorn
from sentence_transformers import SentenceTransformer
from sklearn.linear_model import LogisticRegression
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.responses import JSONResponse
from starlette.routing import Route

from fieldguide.web.hosting import bound_socket

with open(sys.argv[1], encoding="utf-8", newline="") as file:
    texts, labels = zip(*list(csv.reader(file))[1::10], strict=True)
encoder = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
classifier = LogisticRegression(C=100, max_iter=1000).fit(encoder.encode(list(texts)), labels)


def answers(inputs):
    probabilities = classifier.predict_proba(encoder.encode(inputs))
    return [{"label": str(classifier.classes_[row.argmax()]), "confidence": float(row.max())} for row in probabilities]


async def predict(request):
    inputs = (await request.json())["inputs"]
    rows = await run_in_threadpool(answers, inputs) if sys.argv[2] == "threads" else answers(inputs)
    return JSONResponse({"predictions": rows})


bound = bound_socket("127.0.0.1", 0)
bound.listen()
print(f"http://127.0.0.1:{bound.getsockname()[1]}", flush=True)
app = Starlette(routes=[Route("/predict", predict, methods=["POST"])])
uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([bound])
