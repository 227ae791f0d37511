"""A job's result (`answer`), for a person (`markdown`), to a model (`brief`), or as a file (`formats`)."""
