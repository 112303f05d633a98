"""The examples that end each command's --help. In this order, each has the files that it needs."""

EXAMPLES = {
    "lab": ["train.txt test.txt"],
    "train": [
        "train.txt -o news.tally --order 3",
        "test.txt -o talk.tally --order 3 --smoothing witten-bell",
        "train.txt test.txt --label file -o sources",
    ],
    "convert": ["news.tally news.arpa", "news.arpa small.tally --bits 8"],
    "explain": ['train.txt "Can I help you ?" --order 2 --grid', 'news.arpa "Can I help you ?"'],
    "compare": [
        "train.txt test.txt --orders 2,3 --smoothing add-one,kneser-ney",
        "--models news.tally news.arpa --test test.txt",
    ],
    "prune": ["news.tally -o pruned.tally --threshold 1e-7"],
    "mix": ["news.tally talk.tally --weights 0.7,0.3 -o mixed.tally"],
    "info": ["news.tally"],
    "perplexity": ["news.tally test.txt"],
    "score": [
        "news.tally test.txt --per word -o surprisal.csv",
        "news.tally crawl.jsonl --per document -o scored.jsonl",
    ],
    "filter": ["news.tally crawl.jsonl", "news.tally crawl.jsonl --keep 30% -o kept.jsonl"],
    "classify": [
        "crawl.jsonl --model sources",
        "crawl.jsonl --model news.tally --model talk.tally",
    ],
    "restore": ["news.tally test.txt -o restored.txt"],
    "predict": ['news.tally "Can I" --top 5'],
    "generate": ["news.tally --count 3 --seed 1"],
    "count": ["train.txt --order 2 --top 20"],
    "overlap": ["test.txt crawl.jsonl --length 8 -o covered.jsonl --output-dir clean"],
    "warm": [""],
}


def epilog(command: str) -> str:
    lines = [f"  tallygram {command} {arguments}".rstrip() for arguments in EXAMPLES[command]]
    return "\n".join(["\b", "Examples:", *lines])  # \b keeps Click from refilling the lines.
