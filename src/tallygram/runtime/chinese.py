"""The lab's wording in Chinese, by its English. Fields in braces must be the same in both."""

# fmt: off
CHINESE = {
    # The lab's screen
    "Using train_LM.txt and test_LM.txt from this folder.":
        "使用当前目录中的 train_LM.txt 和 test_LM.txt。",
    "{present} is in this folder, but {absent} is not. Put it here too, or name both files: "
    "tallygram lab TRAIN TEST":
        "当前目录中有 {present}，但没有 {absent}。请把它也放在这里，或给出两个文件名：tallygram "
        "lab 训练文件 测试文件",
    "No train_LM.txt or test_LM.txt in this folder: using the bundled sample of model-written "
    "dialogues. For your own files: tallygram lab TRAIN TEST":
        "当前目录中没有 train_LM.txt 和 test_LM.txt，改用自带的示例对话（由模型生成）。"
        "使用自己的文件：tallygram lab 训练文件 测试文件",
    "Training  {train_sentences:,} sentences, {train_words:,} words, {train_types:,} distinct "
    "(tokenizer: {tokenizer})":
        "训练集    {train_sentences:,} 句，{train_words:,} 个词，{train_types:,} "
        "个不同的词（分词器：{tokenizer}）",
    "Test      {test_sentences:,} sentences, {test_words:,} words, {test_oov:,} unknown; "
    "{test_sentences_in_train:,} of the sentences ({share:.0%}) are also in training":
        "测试集    {test_sentences:,} 句，{test_words:,} 个词，{test_oov:,} 个未登录词；其中 "
        "{test_sentences_in_train:,} 句（{share:.0%}）也在训练集中",
    "Left out, because without words there is no unigram perplexity: {count:,}":
        "另有 {count:,} 句不含任何词，没有一元困惑度，未计入",
    "Perplexity (lower is better)": "困惑度（越低越好）",
    "model": "模型",
    "assignment": "作业算法",
    "comparable": "可比算法",
    "unigram": "一元模型",
    "bigram": "二元模型",
    "unigram, add-one": "一元模型，加一平滑",
    "bigram, add-one": "二元模型，加一平滑",
    "bigram, Kneser-Ney": "二元模型，Kneser-Ney",
    "sentence": "句子",
    "perplexity": "困惑度",
    "N = {words} training words, V = {types} distinct ones":
        "训练集共有 N = {words} 个词，V = {types} 个不同的词",
    "Tokens: {tokens}": "分词结果：{tokens}",

    # The lab's verdict
    "verdict": "结论",
    "Which is better?": "哪个模型更好？",
    "the two are level ({low} against {high})": "两者不相上下（{low} 对 {high}）",
    "the {model} is better ({low} against {high})": "{model}更好（{low} 对 {high}）",
    "By the assignment's measure, {outcome}. But those two figures are not comparable: only the "
    "bigram predicts the end of a sentence, and a mean of perplexities is ruled by a few "
    "sentences.":
        "按作业的算法，{outcome}。但这两个数不能直接比较：只有二元模型预测句尾，"
        "而且困惑度的平均值受少数句子左右。",
    "On the same events, {outcome}. {reason}": "预测相同的事件时，{outcome}。{reason}",
    "{share:.0%} of the bigram's probability on the counts that it made up":
        "把二元模型 {share:.0%} 的概率分给了凭空加上的计数",
    "Add-one spends {made_up}, which costs more than the previous word gains.":
        "加一平滑{made_up}，损失超过了前一个词带来的好处。",
    "The previous word helps, even though add-one spends {made_up}.":
        "尽管加一平滑{made_up}，前一个词仍然有帮助。",
    "The previous word gains about what add-one loses by spending {made_up}.":
        "加一平滑{made_up}，损失与前一个词带来的好处大致相抵。",
    "With Kneser-Ney smoothing the bigram gets {bigram:,.1f}, against the unigram's "
    "{unigram:,.1f}: {lesson}":
        "换成 Kneser-Ney 平滑，二元模型的困惑度是 {bigram:,.1f}，而一元模型是 {unigram:,.1f}："
        "{lesson}",
    "even then the previous word does not help on this test.":
        "即便如此，前一个词在这个测试集上也没有帮助。",
    "the previous word does help, and add-one is the weak part.":
        "前一个词确实有用，问题出在加一平滑。",
    "the previous word does help.": "前一个词确实有用。",
    "Every test sentence is also in the training text, so these figures measure memory, not "
    "prediction, and flatter the bigram most. A fair test needs new sentences.":
        "每个测试句都出现在训练集中，所以这些数字测的是记忆，而不是预测，对二元模型尤其有利。"
        "公平的测试需要新的句子。",
    "{share:.0%} of the test sentences are also in the training text, which flatters the bigram "
    "most.":
        "{share:.0%} 的测试句也出现在训练集中，这对二元模型尤其有利。",

    # The report: facts and tables
    "Unigram against bigram": "一元模型与二元模型",
    "Training": "训练集",
    "Test": "测试集",
    "Overlap": "重合",
    "Matched": "匹配阶数",
    "{train}: {train_sentences:,} sentences, {train_words:,} words (tokenizer: {tokenizer})":
        "{train}：{train_sentences:,} 句，{train_words:,} 个词（分词器：{tokenizer}）",
    "{test}: {test_sentences:,} sentences in {test_lines:,} lines":
        "{test}：{test_lines:,} 行，{test_sentences:,} 句",
    ", {test_words:,} words, {test_oov:,} unknown ({oov_rate:.2%})":
        "，{test_words:,} 个词，{test_oov:,} 个未登录词（{oov_rate:.2%}）",
    "{test_sentences_in_train:,} test sentences ({share:.1%}) are in training":
        "{test_sentences_in_train:,} 个测试句（{share:.1%}）也在训练集中",
    "{shares} of the test's tokens": "测试集的词中，{shares}",
    "{n}-gram {share:.1%}": "{n} 元占 {share:.1%}",
    ", ": "，",
    "Results": "结果",
    "The assignment's perplexity is a mean over sentences. The comparable one is over the whole "
    "text, with every model predicting the same events.":
        "作业算法取各句困惑度的平均值。可比算法在整个测试集上计算，且各模型预测相同的事件。",
    "Lower is better. Each model is set against the best on the same resampled lines.":
        "越低越好。每个模型都在同一批重抽样的行上与最好的模型比较。",
    " “Unseen only” leaves out the test sentences that are also in training.":
        "“仅新句子”不计入也在训练集中的测试句。",
    "95% interval": "95% 置信区间",
    " to ": " 至 ",
    "unseen only": "仅新句子",
    "against the best": "与最好的相比",
    "lowest": "最低",
    "worse ({gap})": "更差（{gap}）",
    "no clear difference ({gap})": "无显著差异（{gap}）",
    "{ratio} times": "{ratio} 倍",
    "{model} has the lowest perplexity only because of what it gives <unk>, so the models "
    "are ranked by {figure}, with unknown words spelled out.":
        "{model} 的困惑度最低，只是因为它分给 <unk> 的概率较多，所以改按{figure}排名，"
        "其中计入了未登录词的拼写。",
    "spelled perplexity": "含拼写的困惑度",
    "bits per byte": "每字节比特数",
    "A test of one sentence gives no intervals.": "测试集只有一句，无法给出置信区间。",
    "The test is one line, so its sentences were resampled instead. If they depend on each "
    "other, the intervals are too narrow.":
        "测试集只有一行，因此改为对句子重抽样。如果句子之间不独立，置信区间会偏窄。",
    "The test has only {lines} lines, so the intervals are wide and rough.":
        "测试集只有 {lines} 行，所以置信区间较宽，也较粗略。",
    "Test sentences left out because they have no words: {count:,}.":
        "有 {count:,} 个测试句不含任何词，未计入。",

    # The report: charts and sentences
    "Figures": "图表",
    "Figure {number}.": "图 {number}：",
    "Save as SVG": "保存为 SVG",
    " (log scale)": "（对数坐标）",
    "{figure} against order": "{figure}随阶数的变化",
    "order": "阶数",
    "Lower is better. A line that turns upwards has more context than its method can use.":
        "越低越好。曲线上翘，说明上下文的长度超出了该平滑方法能利用的范围。",
    "Learning curve": "学习曲线",
    "training words": "训练词数",
    "Models trained on random shares of the training sentences, all with the whole text's "
    "vocabulary. A line that is still falling would gain from more text.":
        "用随机抽取的部分训练句训练模型，词表都取自整个训练集。曲线仍在下降，"
        "说明增加语料还会有收益。",
    "the assignment's {model}": "作业的{model}",
    "not in training": "不在训练集中",
    "also in training": "也在训练集中",
    "Each dot is a sentence's {figure} under two models. Below the diagonal, the model on the "
    "vertical axis predicts it better: {below:,} of {count:,} sentences.":
        "每个点是一个句子在两个模型下的{figure}。对角线下方的句子，纵轴的模型预测得更好："
        "{count:,} 句中有 {below:,} 句。",
    "Where the models disagree most": "模型分歧最大的句子",
    "Each sentence is shown under the model that expects it most and the one that expects it "
    "least.":
        "每个句子显示两次：分别用给它概率最高和最低的模型。",
    "The darker a word, the greater its surprisal:": "颜色越深，词的意外度越大：",
    "bits.": "比特。",
    "{bits:.1f} bits": "{bits:.1f} 比特",
    "Unknown words have a dotted line.": "未登录词带有点状下划线。",
    "Line {number}.": "第 {number} 行。",
    "and {count} more": "还有 {count} 个词",

    # The report: formulas and settings
    "Formulas": "公式",
    "N training words, V distinct ones. A sentence of m words has m events.":
        "训练集共有 N 个词、V 个不同的词。m 个词的句子要预测 m 次。",
    "A sentence of m words has m + 1 events, with its end marker. The assignment's figure is the "
    "arithmetic mean of the sentences' perplexities.":
        "m 个词的句子要预测 m + 1 次，包括句尾标记。作业要求的结果是各句困惑度的算术平均。",
    "2^(−Σ log₂ p(w | h) / (words + sentences))": "2^(−Σ log₂ p(w | h) / (词数 + 句数))",
    "The end marker </s> is predicted, and an unknown word scores as <unk>. A word's surprisal "
    "is −log₂ p(w | h), in bits. Below, c is a count in training, h the context, h′ the context "
    "less its first word, T(h) the number of distinct words seen after h, and K the number of "
    "outcomes: the words, </s> and <unk>. Under the unigrams lies the uniform 1 / K.":
        "句尾标记 </s> 也要预测，未登录词按 <unk> 计分。词的意外度是 −log₂ p(w | h)，单位为比特。"
        "下面各式中，c 是训练集中的计数，h 是上下文，h′ 是去掉第一个词的上下文，T(h) 是 h "
        "之后出现过的不同词的个数，K 是可能结果的个数：所有的词、</s> 和 <unk>。"
        "一元模型之下是均匀分布 1 / K。",
    "a is the count at the top order, and below it the number of distinct preceding words. Each "
    "order has a D for a = 1, 2 and 3 or more; γ(h) is the mass that they take.":
        "在最高阶，a 是计数；在较低阶，a 是前面出现过的不同词的个数。每一阶对 a = 1、2 和 3 "
        "及以上各有一个折扣 D；γ(h) 是折扣扣下的概率总和。",
    "Settings": "设置",
    "Bootstrap": "自助法",
    "{resamples:,} resamples of the test's {drawn}, seed {seed}":
        "对测试集的{drawn}重抽样 {resamples:,} 次，随机种子为 {seed}",
    "sentences": "句子",
    "lines": "行",
    "Fitting": "参数拟合",
    "where a method needs it, on {text}": "如果平滑方法需要，则使用{text}",
    "a held-out part of the training text": "从训练集中留出的一部分",
    "discounts": "折扣",
    "Made with Tallygram {version}.": "由 Tallygram {version} 生成。",
}
