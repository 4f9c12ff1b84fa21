from tests.review.fixtures import flag_question, forum, moderator

__all__ = ["flag_question", "forum", "moderator"]
