"""The commonest words of the languages that most mail is in, less those that others share."""

COMMON_WORDS = {
    "en": """
        about after and any are because been before but can could from get has have here how if into
        it its just know new not now of one only or other our out please some than thank thanks that
        the their them then there these they this to up using were what when where which who with
        would wrote: you your
    """,
    "de": """
        aber auch auf aus bei bitte dass dem diese durch ein eine einen für haben ich ihnen ihr ihre
        ist können mit nach nicht noch oder sich sie sind und uns von werden wie wir wird wurde zu
        zum zur über
    """,
    "fr": """
        au aux avec avez bonjour ce cette dans est et je merci nous notre pas plus pour qui sont sur
        une vos votre vous à être été
    """,
    "es": """
        aquí el ella gracias hay hola las los muy nuestra nuestro pero puede sus también tiene usted
        y ya
    """,
    "it": """
        alla anche che ciao dei della delle di essere gli grazie nel nella più questa questo sono
        tua tuo è
    """,
    "pt": """
        ao com foi já muito nossa nosso não obrigado olá pela pelo seu são também um uma você é
    """,
    "nl": """
        aan bij deze een hebben heeft het ik kunt naar niet ook uw van voor wij worden wordt zijn
    """,
    "pl": """
        aby będzie dla dzień jest już który lub może oraz proszę przez się tego twoje w z że
    """,
}
