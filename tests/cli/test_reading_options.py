from matinee.cli.reading_options import with_embed_model


def test_embed_takes_a_model_but_not_the_log(tmp_path):
    (tmp_path / "tokenizer.json").touch()
    for model in ("some-maker/tiny-v1.5", str(tmp_path)):
        assert with_embed_model(["fit", "--embed", model, "a.csv"]) == ["fit", "--embed-model", model, "a.csv"]
    assert with_embed_model(["--embed=tiny"]) == ["--embed-model=tiny"]
    for rest in ([], ["a.csv"], ["-o", "m"], [str(tmp_path / "a.csv")]):
        assert with_embed_model(["--embed", *rest]) == ["--embed", *rest]
