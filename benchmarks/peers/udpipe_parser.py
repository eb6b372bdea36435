"""UDPipe 1's parser with its default settings and gold tags: train a model, or parse a file with one."""

import sys
from pathlib import Path

from timing import read_job, report
from ufal.udpipe import InputFormat, Model, Pipeline, ProcessingError, Sentence, Sentences, Trainer


def sentences_of(path: str) -> Sentences:
    reader, sentences = InputFormat.newConlluInputFormat(), Sentences()
    reader.setText(Path(path).read_text(encoding="utf-8"))
    while reader.nextSentence(sentence := Sentence()):
        sentences.append(sentence)
    return sentences


job, error = read_job(), ProcessingError()
if "train" in job:
    data = sentences_of(job["train"]), sentences_of(job["dev"])
    Path(job["model"]).write_bytes(Trainer.train("morphodita_parsito", *data, "none", "none", "use_gold_tags=1", error))
else:
    model = Model.load(job["model"])
    pipeline = Pipeline(model, "conllu", Pipeline.NONE, Pipeline.DEFAULT, "conllu")

    def parse() -> str:
        return pipeline.process(Path(job["input"]).read_text(encoding="utf-8"), error)

    if "seconds" in job:
        report(lambda: int(bool(parse())), job["seconds"])
    else:
        sys.stdout.write(parse())
sys.exit(error.message if error.occurred() else 0)
